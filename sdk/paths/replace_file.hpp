#pragma once

#include <sys/stat.h>

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost {

// After a crash the file is either the old or the new one. It keeps its mode and, where that is
// allowed, its owner. A new file is for its user alone. A link is replaced, and not followed.
inline void replace_file(const std::filesystem::path& file, std::string_view bytes) {
  const std::string attempt = "cannot write " + in_quotes(file.native());
  std::string draft = file.parent_path() / ".envhost-XXXXXX";
  const Fd fd = Fd::checked(::mkostemp(draft.data(), O_CLOEXEC), attempt);
  try {
    if (struct stat old{}; ::lstat(file.c_str(), &old) == 0 && S_ISREG(old.st_mode)) {
      std::ignore = ::fchown(fd.get(), old.st_uid, old.st_gid);
      ::fchmod(fd.get(), old.st_mode & ACCESSPERMS);
    }
    write_all(fd.get(), bytes, attempt);
    if (::fsync(fd.get()) != 0 || ::rename(draft.c_str(), file.c_str()) != 0) {
      throw system_failure(attempt);
    }
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  ::fsync(Fd{::open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

}  // namespace envhost
