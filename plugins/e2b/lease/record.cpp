#include "lease/record.hpp"

#include <sys/file.h>

#include "cloud/control_plane.hpp"

namespace envhost::e2b {
namespace {

Fd open_to_write(const std::filesystem::path& path, int flags) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  return Fd::checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600),
                     "cannot remember the sandbox in " + in_quotes(path.native()));
}

}  // namespace

Fd Record::lock(int cancel_fd) const {
  Fd file = open_to_write(path_, 0);
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (wait_for(cancel_fd, POLLIN, after_ms(20))) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  return file;
}

std::string Record::read() const {
  const Fd file{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
  const std::string id = file ? read_all(file.get(), 1024) : "";
  return is_sandbox_id(id) ? id : "";
}

// In place, since the lock is on this file.
void Record::write(const std::string& id) const {
  write_all(open_to_write(path_, O_TRUNC).get(), id);
}

}  // namespace envhost::e2b
