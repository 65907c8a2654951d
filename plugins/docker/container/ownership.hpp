// The labels that say whose a container is.
#pragma once

#include "engine/container.hpp"
#include "link/host_identity.hpp"

namespace envhost::docker {

namespace label {
// A hash of all that the container was made from. Every container of envhost's has it.
inline constexpr std::string_view spec = "envhost.spec";
// The host process that will remove it. Empty if it is meant to stay.
inline constexpr std::string_view owner = "envhost.owner";
// A container made from an image of it inherits these labels, but not the name that this one gives.
inline constexpr std::string_view name = "envhost.name";
inline constexpr std::string_view workspace = "envhost.workspace";
// Where it holds a copy of the workspace. Empty if that is mounted.
inline constexpr std::string_view copy = "envhost.copy";
inline constexpr std::string_view session = "envhost.session";
inline constexpr std::string_view added_ports = "envhost.added-ports";
inline constexpr std::string_view guards = "envhost.guards";  // the sources of its guard mounts
}  // namespace label

// Removes the containers of hosts that died. One that holds the only copy of some work is just
// stopped, and its name returned.
std::vector<std::string> remove_orphans(Engine& engine);

}  // namespace envhost::docker
