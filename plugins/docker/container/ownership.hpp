// The labels that say whose a container is.
#pragma once

#include "engine/container.hpp"

namespace envhost::docker {

namespace label {
// A hash of all that the container was made from. Every container of envhost's has it.
inline constexpr std::string_view spec = "envhost.spec";
// The host process that will remove it. Empty if it is meant to stay.
inline constexpr std::string_view owner = "envhost.owner";
// A container made from an image of it inherits these labels, but not the name that this one gives.
inline constexpr std::string_view name = "envhost.name";
inline constexpr std::string_view workspace = "envhost.workspace";
inline constexpr std::string_view session = "envhost.session";
inline constexpr std::string_view added_ports = "envhost.added-ports";
}  // namespace label

// Names this process, among all machines and boots.
std::string this_owner();
// Only if that is certain: not for a process of another machine or pid namespace.
bool is_dead(const std::string& owner);

// Removes the containers of hosts that died.
void remove_orphans(Engine& engine, int cancel_fd);

}  // namespace envhost::docker
