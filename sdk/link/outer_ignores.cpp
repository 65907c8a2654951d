#include "link/outer_ignores.hpp"

#include <envhost/limits.hpp>

#include "paths/real_path.hpp"

namespace envhost::link {

std::vector<wire::OuterIgnoreFile> outer_ignore_files(const std::string& workspace) {
  const std::filesystem::path start = real_path(workspace);
  std::vector<wire::OuterIgnoreFile> files;
  const auto add = [&](const std::filesystem::path& folder, const char* name) {
    std::error_code unreachable;
    if (is_regular_file(symlink_status(folder / name, unreachable))) {
      if (const Fd file{::open((folder / name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)}) {
        files.insert(files.begin(),
                     {start.lexically_relative(folder), read_all(file.get(), limits::mib)});
      }
    }
  };
  const auto is_repository = [](const std::filesystem::path& folder) {
    return ::access((folder / ".git").c_str(), F_OK) == 0;
  };
  if (!start.is_absolute() || is_repository(start)) {
    return {};
  }
  for (std::filesystem::path folder = start; folder.has_relative_path();) {
    folder = folder.parent_path();
    add(folder, ".gitignore");
    if (is_repository(folder)) {
      add(folder, ".git/info/exclude");
      return files;
    }
  }
  return {};
}

}  // namespace envhost::link
