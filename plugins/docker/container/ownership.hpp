// The labels that name a container's owner, and the removal of containers that have lost theirs.
#pragma once

#include "container/provider.hpp"
#include "engine/container.hpp"
#include "link/host_identity.hpp"

namespace envhost::docker {

namespace label {
// A hash of the settings that the container was made from.
inline constexpr std::string_view spec = "envhost.spec";
// The host process that will remove the container. Empty if the container is meant to stay.
inline constexpr std::string_view owner = "envhost.owner";
// The container's name. A mismatch shows that the labels were only inherited through an image.
inline constexpr std::string_view name = "envhost.name";
inline constexpr std::string_view workspace = "envhost.workspace";
// The path of the workspace's copy in the container. Empty if the workspace is mounted.
inline constexpr std::string_view copy = "envhost.copy";
inline constexpr std::string_view session = "envhost.session";
inline constexpr std::string_view added_ports = "envhost.added-ports";
inline constexpr std::string_view guards = "envhost.guards";  // the sources of its guard mounts
}  // namespace label

// Removes the containers of dead hosts. A container that holds a copied workspace may have the only
// copy of some work, so it is only stopped, and its name is returned.
std::vector<std::string> remove_orphans(Engine& engine);

// Notes that a deleted environment's container could not be removed. The note outlives the
// environment and its server, so `name` must be one that no other container will ever get.
void defer_removal(const BackendContext& context, const std::string& name);

// Removes this engine's noted containers. A failure is logged, and its note stays.
void remove_deferred(const BackendContext& context, const Call& call);

}  // namespace envhost::docker
