// A file with no name, which leaves nothing on the host's disk.
#pragma once

#include <sys/stat.h>

#include "link/run_program.hpp"

namespace envhost::pdf {

class MemoryFile {
 public:
  [[nodiscard]] int fd() const { return fd_.get(); }

  [[nodiscard]] std::int64_t size() const {
    struct stat status{};
    ::fstat(fd(), &status);
    return status.st_size;
  }

  void append(std::string_view bytes) const { write_all(fd(), bytes, "cannot hold the PDF"); }
  void seek(std::int64_t offset) const { ::lseek(fd(), offset, SEEK_SET); }

  // Gives the bytes from `offset` on to `take`, in pieces, for as long as it returns true.
  template <class Function>
  void scan(std::int64_t offset, Function take) const {
    seek(offset);
    std::array<char, 16384> buffer;
    for (std::size_t count = 0; (count = read_some(fd(), buffer)) > 0;) {
      if (!take(std::string_view{buffer.data(), count})) {
        return;
      }
    }
  }

 private:
  Fd fd_ = link::memory_file();
};

}  // namespace envhost::pdf
