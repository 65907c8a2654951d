// The guest's executable for another machine.
#pragma once

#include <string>

namespace envhost::link {

struct GuestFile {
  std::string path;
  std::string bytes;
  std::string name;  // has a hash of the contents, so that versions can coexist
};

// Translates what `uname -m` prints: x86_64 to amd64, and aarch64 to arm64.
std::string architecture_named(const std::string& machine);

// `architecture` is amd64, arm64 or the like. Throws if envhost was built without a guest for it;
// `source` names in that message what has the architecture, such as "image".
GuestFile read_guest_file(const std::string& guest_dir, const std::string& architecture,
                          const std::string& source);

}  // namespace envhost::link
