#pragma once

#include <envhost/call.hpp>

#include "engine/engine.hpp"

namespace envhost::docker {

struct Image {
  std::string architecture;
  std::string user;
  std::string id{};
  std::string working_dir{};
};

// Returns nothing if the engine does not have the image.
std::optional<Image> find_image(Engine& engine, const std::string& name, int cancel_fd);

// Pulls the image if it is missing, with the user's credentials, and reports the progress.
Image obtain_image(Engine& engine, const std::string& name, const Call& call);

}  // namespace envhost::docker
