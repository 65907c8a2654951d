#include "link/remembered_id.hpp"

#include <sys/file.h>

namespace envhost::link {
namespace {

Fd open_to_write(const std::filesystem::path& path, int flags) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  return Fd::checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600),
                     "cannot remember an id in " + in_quotes(path.native()));
}

}  // namespace

Fd RememberedId::lock(int cancel_fd) const {
  Fd file = open_to_write(path_, 0);
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (wait_for(cancel_fd, POLLIN, after_ms(20))) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  return file;
}

std::string RememberedId::read() const {
  const Fd file{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
  const std::string id = file ? read_all(file.get(), 1024) : "";
  // The id goes into URLs, so only plain characters are accepted.
  const bool is_plain = std::ranges::all_of(id, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  });
  return is_plain ? id : "";
}

// Writes in place and not by rename, since the lock is on this very file.
void RememberedId::write(const std::string& id) const {
  write_all(open_to_write(path_, O_TRUNC).get(), id);
}

}  // namespace envhost::link
