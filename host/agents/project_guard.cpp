#include "host/agents/project_guard.hpp"

#include <sys/stat.h>

#include "host/agents/setup.hpp"
#include "paths/real_path.hpp"

namespace envhost::host::agents {
namespace {

namespace fs = std::filesystem;

// Tells apart what a path may be: nothing, a link to some place, or one folder and not another.
std::string identity_at(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    return {};
  }
  return real_path(path).native() + ':' +
         (S_ISDIR(status.st_mode) ? std::to_string(status.st_ino) : "");
}

}  // namespace

ProjectGuard::ProjectGuard(fs::path workspace, const fs::path& start, const Needs* running)
    : workspace_{std::move(workspace)} {
  // Agents read such settings in each folder from their own up to the repository's top.
  for (fs::path folder = start == "." ? "" : start;; folder = folder.parent_path()) {
    for (const Needs& needs : all_needs()) {
      for (const std::string& name : needs.project_paths) {
        guard(folder / name,
              name.ends_with('/') && (&needs == running || fs::exists(user_folder(needs.agent))));
      }
    }
    if (folder.empty()) {
      break;
    }
  }
  for (const char* name : {".git/commondir", ".git/config.worktree", ".vscode/tasks.json"}) {
    guard(name, false);
  }
}

void ProjectGuard::guard(std::string name, bool makes_folder) {
  name.erase(name.find_last_not_of('/') + 1);
  const fs::path path = workspace_ / name;
  if (makes_folder && ::mkdir(path.c_str(), ACCESSPERMS) == 0) {
    made_.push_back(path);
  }
  std::error_code missing;
  const fs::path real = real_path(path);
  const bool is_mounted =
      exists(real, missing) && real != workspace_ && lies_in(real.native(), workspace_.native());
  if (is_mounted) {
    read_only_.push_back(real);
  }
  // Another run may have made an empty folder, and its removal would take the mount away.
  if (!is_mounted || real != path || (is_directory(real, missing) && fs::is_empty(real, missing))) {
    watched_[name] = identity_at(path);
    held_.emplace_back(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
}

ProjectGuard::~ProjectGuard() {
  for (const std::string& folder : made_) {
    ::rmdir(folder.c_str());
  }
}

StringMap ProjectGuard::set_aside() const {
  StringMap renamed;
  for (const auto& [path, before] : watched_) {
    // Behind a link, the path may be any of the user's files.
    fs::path name = path;
    while (name.has_parent_path() &&
           real_path(workspace_ / name.parent_path()) != workspace_ / name.parent_path()) {
      name = name.parent_path();
    }
    std::error_code unreadable;
    if (const std::string now = identity_at(workspace_ / path);
        now.empty() || now == before ||
        (is_directory(symlink_status(workspace_ / name, unreadable)) &&
         fs::is_empty(workspace_ / name, unreadable))) {
      continue;
    }
    for (int number = 1;; ++number) {
      const std::string aside =
          name.native() + ".from-sandbox" + (number > 1 ? '-' + std::to_string(number) : "");
      if (!exists(symlink_status(workspace_ / aside, unreadable))) {
        const fs::path parent = (workspace_ / name).parent_path();
        fs::permissions(parent, fs::perms::owner_write, fs::perm_options::add, unreadable);
        fs::rename(workspace_ / name, workspace_ / aside);
        renamed[name] = aside;
        break;
      }
    }
  }
  return renamed;
}

}  // namespace envhost::host::agents
