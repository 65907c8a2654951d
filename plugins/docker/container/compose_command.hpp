#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Runs `docker compose` or `docker-compose` in the project's root, against the same engine.
// `files` take the place of its usual ones. Throws with its last words if it fails.
void run_compose(const Endpoint& endpoint, const ComposeSettings& compose,
                 const std::filesystem::path& root, const std::vector<std::string>& arguments,
                 int cancel_fd, const std::vector<std::string>& files = {});

}  // namespace envhost::docker
