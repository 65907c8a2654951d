// One command that tells all that is needed to start the guest in a sandbox.
#pragma once

#include <set>

#include "cloud/envd.hpp"

namespace envhost::e2b {

// Only root can write here, which stock templates do not promise for /usr/local.
inline constexpr std::string_view root_folder = "/var/lib/envhost";

struct Probe {
  std::string architecture;
  bool is_root = false;
  std::string user;              // the default one: a name, or else uid:gid
  std::string private_folder;    // that user's own, for when root is refused
  std::set<std::string> guests;  // the paths of those in either folder
};

Probe probe(Envd& envd, int cancel_fd);

}  // namespace envhost::e2b
