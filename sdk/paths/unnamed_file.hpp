#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost {

// A file for bytes that may not fit in memory. It takes room on the disk of `folder` until it is
// closed. Not every file system has O_TMPFILE, so it has a name for a moment.
inline Fd unnamed_file_in(const std::filesystem::path& folder, std::string_view attempt) {
  std::string name = folder / "unnamed-XXXXXX";
  Fd file = Fd::checked(::mkostemp(name.data(), O_CLOEXEC), attempt);
  ::unlink(name.c_str());
  return file;
}

}  // namespace envhost
