// Gets the guest into a sandbox, and a stream to it.
#pragma once

#include "cloud/envd.hpp"
#include "link/transport.hpp"

namespace envhost::e2b {

struct LaunchOptions {
  std::string owner;            // streams with the same owner reach the same guest
  std::int64_t orphan_seconds;  // how long the guest lives with no stream; 0 is for ever
};

struct LaunchedGuest {
  std::unique_ptr<link::Transport> transport;
  std::optional<std::string> default_user;  // empty if the guest itself runs as the default user
};

// Runs the guest as root if the sandbox allows that, and otherwise as the default user.
LaunchedGuest launch_guest(const std::shared_ptr<Envd>& envd, const LaunchOptions& options,
                           const Setup& setup, int cancel_fd);

}  // namespace envhost::e2b
