// Working in a container that Compose made: where the guest goes, and the workspace and user there.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Copies the guest into the running container. `root` is the project's folder.
Place place_in_service(const Surroundings& around, Container container,
                       const std::filesystem::path& root, const Call& call);

}  // namespace envhost::docker
