// The guest's executable for another machine.
#pragma once

#include <string>

namespace envhost::link {

struct GuestFile {
  std::string path;
  std::string bytes;
  std::string name;  // from its contents, so that versions can stand side by side
};

// amd64 for x86_64, and so on, from what `uname -m` prints.
std::string architecture_named(const std::string& machine);

// `architecture` is amd64, arm64 or the like, and `source` is the word for what has it, such as
// "image". Throws, saying what is missing, if envhost was built without a guest for it.
GuestFile read_guest_file(const std::string& guest_dir, const std::string& architecture,
                          const std::string& source);

}  // namespace envhost::link
