#include "guest/search/repository.hpp"

#include <filesystem>

#include "lib/trees/directory.hpp"
#include "paths/git_index.hpp"

namespace envhost::guest {
namespace {

std::string read_git_file(int folder, const char* name, std::size_t most) {
  const Fd file{::openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  struct stat status{};
  const bool is_file = file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
  return is_file ? read_all(file.get(), most) : "";
}

// Opens the folder that a small file names after `prefix`.
Fd open_named_in(int folder, const char* name, std::string_view prefix) {
  std::string path = read_git_file(folder, name, PATH_MAX);
  path.erase(path.find_last_not_of("\r\n") + 1);
  return path.starts_with(prefix) ? open_directory(folder, path.substr(prefix.size())) : Fd{};
}

// In a linked worktree or a submodule, .git is a file.
Fd open_git_folder(int top) {
  Fd folder = open_directory(top, ".git");
  return folder ? std::move(folder) : open_named_in(top, ".git", "gitdir: ");
}

}  // namespace

Fd open_common_git_folder(int top) {
  Fd own = open_git_folder(top);
  Fd common = open_named_in(own.get(), "commondir", "");
  return common ? std::move(common) : std::move(own);
}

std::shared_ptr<TrackedFiles> TrackedFiles::above(const std::string& workspace) {
  for (std::filesystem::path folder = workspace; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (stat_at(AT_FDCWD, folder / ".git")) {
      return std::make_shared<TrackedFiles>(
          open_directory(AT_FDCWD, folder), 0,
          std::filesystem::path{workspace}.lexically_relative(folder).native() + '/');
    }
  }
  return nullptr;
}

bool TrackedFiles::holds(std::string_view path, bool is_folder) {
  if (const Fd top = std::move(top_)) {
    const std::string index =
        read_git_file(open_git_folder(top.get()).get(), "index", paths::largest_git_index);
    for (const std::size_t id_size : paths::git_id_sizes) {
      paths_.clear();
      if (paths::read_git_index(index, id_size, [&](std::string_view name, std::string_view) {
            paths_.emplace_back(name);
          })) {
        break;
      }
    }
    std::ranges::sort(paths_);
  }
  const std::string wanted = lead_ + std::string{path.substr(skipped_)};
  const auto inside = std::ranges::lower_bound(paths_, wanted + '/');
  return std::ranges::binary_search(paths_, wanted) ||
         (is_folder && inside != paths_.end() && inside->starts_with(wanted + '/'));
}

}  // namespace envhost::guest
