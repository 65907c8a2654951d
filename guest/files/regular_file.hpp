// Opens ordinary files only: a FIFO or device could block for ever, or never end.
#pragma once

#include <sys/stat.h>

#include "guest/files/path_walk.hpp"

namespace envhost::guest {

struct RegularFile {
  Fd fd;
  struct stat status;
};

// Returns nothing if the file does not exist. `shown` names the file in errors.
inline std::optional<RegularFile> open_if_present(int parent, const std::string& name, int access,
                                                  const std::string& shown) {
  constexpr int flags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  RegularFile file{.fd = Fd{::openat(parent, name.c_str(), access | flags)}};
  if (!file.fd && errno == ENOENT) {
    return {};
  }
  if (!file.fd && errno != EISDIR && errno != ENXIO) {
    throw system_failure("cannot open " + in_quotes(shown));
  }
  if (file.fd ? ::fstat(file.fd.get(), &file.status) == 0 && S_ISDIR(file.status.st_mode)
              : errno == EISDIR) {
    throw Error{Code::is_directory, in_quotes(shown) + " is a folder; list_files shows its files"};
  }
  if (!S_ISREG(file.status.st_mode)) {
    throw Error{Code::invalid_argument,
                in_quotes(shown) + " is a FIFO, socket or device, not an ordinary file"};
  }
  return file;
}

inline RegularFile open_regular(int parent, const std::string& name, int access,
                                const std::string& shown) {
  std::optional<RegularFile> file = open_if_present(parent, name, access, shown);
  if (!file) {
    throw Error{Code::not_found, "there is no file " + in_quotes(shown)};
  }
  return std::move(*file);
}

}  // namespace envhost::guest
