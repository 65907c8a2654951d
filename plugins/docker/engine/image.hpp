#pragma once

#include <envhost/call.hpp>

#include "engine/engine.hpp"

namespace envhost::docker {

struct Image {
  std::string id;
  std::string architecture;
  std::string user;
};

// Empty if the engine does not have it.
std::optional<Image> find_image(Engine& engine, const std::string& name, int cancel_fd);

// Pulls it if need be, with the user's credentials, and reports the progress.
Image obtain_image(Engine& engine, const std::string& name, const Call& call);

}  // namespace envhost::docker
