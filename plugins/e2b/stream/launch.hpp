// Gets the guest into a sandbox, and a stream to it.
#pragma once

#include "cloud/envd.hpp"
#include "link/transport.hpp"

namespace envhost::e2b {

struct Launch {
  std::string owner;            // streams with the same one reach the same guest
  std::int64_t orphan_seconds;  // that it lives with no stream; 0 is for ever
};

struct Launched {
  std::unique_ptr<link::Transport> transport;
  std::optional<std::string> default_user;  // unless the guest runs as that user itself
};

// As root if the sandbox allows that, and else as its default user.
Launched launch_guest(const std::shared_ptr<Envd>& envd, const Launch& launch, const Setup& setup,
                      int cancel_fd);

}  // namespace envhost::e2b
