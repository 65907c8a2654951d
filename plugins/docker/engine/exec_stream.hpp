// A program in a container, with its standard input and output as a byte stream.
#pragma once

#include "engine/engine.hpp"
#include "link/transport.hpp"

namespace envhost::docker {

// An empty user is the container's own.
std::unique_ptr<link::Transport> start_exec(Engine& engine, const std::string& container,
                                            const std::vector<std::string>& argv,
                                            const std::string& user, int cancel_fd);

}  // namespace envhost::docker
