// A deleted environment's container that the engine could not remove just then. A note in the state
// folder outlives the environment and its server.
#pragma once

#include "container/site.hpp"

namespace envhost::docker {

// Only for a name that no other container will ever get.
void defer_removal(const Surroundings& around, const std::string& name);

// Removes those of this engine, and throws if that is down. One that it refuses to remove is
// logged, and stays noted.
void remove_deferred(const Surroundings& around, const Call& call);

}  // namespace envhost::docker
