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
  // A checkpoint takes a lease for a moment, and a file server's clients give theirs up when asked.
  for (const Deadline end = after_ms(5000);
       !file.fd && errno == EWOULDBLOCK && Clock::now() < end;) {
    ::usleep(1000);
    file.fd.reset(::openat(parent, name.c_str(), access | flags));
  }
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

// Returns nothing, whatever is wrong.
inline std::optional<RegularFile> open_if_readable(const Location& location) {
  try {
    return open_if_present(location.parent.get(), location.name, O_RDONLY, location.name);
  } catch (const Error&) {
    return {};
  }
}

// Returns fewer bytes only at the file's end, and leaves the descriptor's offset alone.
inline std::string read_part(const RegularFile& file, off_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  for (ssize_t count = 1; count != 0 && filled < size; filled += static_cast<std::size_t>(count)) {
    count =
        ::pread(file.fd.get(), &bytes[filled], size - filled, offset + static_cast<off_t>(filled));
    if (count < 0) {
      throw system_failure("cannot read");
    }
  }
  bytes.resize(filled);
  return bytes;
}

// As much as the file had when it was opened.
inline std::string read_whole(const RegularFile& file) {
  return read_part(file, 0, static_cast<std::size_t>(file.status.st_size));
}

}  // namespace envhost::guest
