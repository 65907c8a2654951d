#include "host/agents/project_guard.hpp"

#include <sys/file.h>

#include <fstream>

#include "lib/trees/trees.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"

namespace envhost::host::agents {
namespace {

namespace fs = std::filesystem;

fs::file_type type_at(const fs::path& path) {
  std::error_code unreachable;
  const fs::file_type type = symlink_status(path, unreachable).type();
  return unreachable ? fs::file_type::not_found : type;
}

// Whether `now` holds a file or a link that `before` does not hold alike. What is gone runs
// nothing.
bool has_news(const fs::path& now, const fs::path& before) {
  const fs::file_type type = type_at(now);
  if (type == fs::file_type::directory) {
    std::error_code unreadable;
    const fs::directory_iterator entries{now, unreadable};
    return unreadable || std::any_of(begin(entries), end(entries), [&](const fs::path& entry) {
             return has_news(entry, type_at(before) == type ? before / entry.filename() : "");
           });
  }
  if (type == fs::file_type::symlink) {
    return type_at(before) != type || read_symlink(now) != read_symlink(before);
  }
  if (type != fs::file_type::regular) {
    return false;
  }
  if (type_at(before) != type || status(now).permissions() != status(before).permissions()) {
    return true;
  }
  std::ifstream one{now};
  std::ifstream other{before};
  return !std::equal(std::istreambuf_iterator{one}, {}, std::istreambuf_iterator{other}, {});
}

void copy_entry(const fs::path& from, const fs::path& to) {
  const fs::file_type type = type_at(from);
  if (type == fs::file_type::directory) {
    fs::create_directories(to.parent_path());
    copy_tree({from, to});
  } else if (type == fs::file_type::regular || type == fs::file_type::symlink) {
    fs::create_directories(to.parent_path());
    fs::copy(from, to, fs::copy_options::copy_symlinks);
  }
}

// Agents read their settings in each folder from their own up to the repository's top.
std::vector<fs::path> risky_paths(const fs::path& start) {
  std::vector<fs::path> names{".git/commondir", ".git/config.worktree", ".vscode/tasks.json"};
  for (fs::path folder = start == "." ? "" : start;; folder = folder.parent_path()) {
    for (const Needs& needs : all_needs()) {
      for (const std::string& name : needs.project_paths) {
        names.push_back(folder / name);
      }
    }
    if (folder.empty()) {
      return names;
    }
  }
}

}  // namespace

ProjectGuard::ProjectGuard(fs::path workspace, fs::path folder)
    : workspace_{std::move(workspace)}, folder_{std::move(folder)} {
  fs::create_directories(folder_);
  running_ =
      Fd::checked(::open((folder_ / "running").c_str(), O_CREAT | O_RDONLY | O_CLOEXEC, 0600),
                  "cannot open " + in_quotes(folder_.native()));
}

Fd ProjectGuard::take_turn() const {
  Fd turn = Fd::checked(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC),
                        "cannot open " + in_quotes(folder_.native()));
  ::flock(turn.get(), LOCK_EX);
  return turn;
}

std::set<std::string> ProjectGuard::watched() const {
  std::set<std::string> names;
  std::ifstream file{folder_ / "names"};
  for (std::string name; std::getline(file, name, '\0');) {
    names.insert(name);
  }
  return names;
}

bool ProjectGuard::was_abandoned() const {
  const Fd turn = take_turn();
  const bool is_alone = ::flock(running_.get(), LOCK_EX | LOCK_NB) == 0;
  ::flock(running_.get(), LOCK_SH);
  return is_alone && !watched().empty();
}

// Behind a link, a path may be any of the user's files, so the link stands for it.
fs::path ProjectGuard::entry_of(const fs::path& name) const {
  fs::path entry;
  for (const fs::path& part : name) {
    entry /= part;
    for (const fs::file_type type : {type_at(workspace_ / entry), type_at(saved_ / entry)}) {
      if (type != fs::file_type::directory && type != fs::file_type::not_found) {
        return entry;
      }
    }
  }
  return entry;
}

void ProjectGuard::save(const fs::path& entry) const {
  remove_tree(saved_ / entry);
  copy_entry(workspace_ / entry, saved_ / entry);
}

void ProjectGuard::watch(const fs::path& start) {
  const Fd turn = take_turn();
  ::flock(running_.get(), LOCK_SH);
  std::set<std::string> names = watched();
  if (names.empty()) {
    remove_tree(saved_);
  }
  for (const fs::path& name : risky_paths(start)) {
    const fs::path real = real_path(workspace_ / name);
    const bool is_inside = real != workspace_ && lies_in(real.native(), workspace_.native());
    for (const fs::path& path : {name, is_inside ? real.lexically_relative(workspace_) : name}) {
      // The .git file of a linked worktree is protected by the sandbox.
      if (const fs::path entry = entry_of(path);
          entry != ".git" && names.insert(path).second &&
          type_at(saved_ / entry) == fs::file_type::not_found) {
        copy_entry(workspace_ / entry, saved_ / entry);
      }
    }
  }
  std::string text;
  for (const std::string& name : names) {
    text += name + '\0';
  }
  replace_file(folder_ / "names", text);
}

StringMap ProjectGuard::set_aside() const {
  const Fd turn = take_turn();
  StringMap renamed;
  for (const std::string& name : watched()) {
    // Whoever owns a folder can open it again, so a closed one hides nothing for long.
    fs::path entry;
    for (const fs::path& part : fs::path{name}) {
      if (type_at(workspace_ / entry) != fs::file_type::directory) {
        break;
      }
      if (std::error_code foreign; ::access((workspace_ / entry).c_str(), W_OK | X_OK) != 0) {
        fs::permissions(workspace_ / entry, fs::perms::owner_all, fs::perm_options::add, foreign);
      }
      entry /= part;
    }
    entry = entry_of(name);
    if (!has_news(workspace_ / entry, saved_ / entry)) {
      continue;
    }
    std::string aside = entry.native() + ".from-sandbox";
    for (int number = 2; type_at(workspace_ / aside) != fs::file_type::not_found; ++number) {
      aside = entry.native() + ".from-sandbox-" + std::to_string(number);
    }
    fs::rename(workspace_ / entry, workspace_ / aside);
    renamed[entry] = aside;
    copy_entry(saved_ / entry, workspace_ / entry);
  }
  return renamed;
}

void ProjectGuard::keep(const StringMap& renamed) const {
  const Fd turn = take_turn();
  for (const auto& [entry, aside] : renamed) {
    remove_tree(workspace_ / entry);
    fs::rename(workspace_ / aside, workspace_ / entry);
    save(entry);
  }
}

void ProjectGuard::finish() {
  const Fd turn = take_turn();
  if (::flock(running_.get(), LOCK_EX | LOCK_NB) == 0) {
    fs::remove(folder_ / "names");
    remove_tree(saved_);
  }
  ::flock(running_.get(), LOCK_UN);
}

}  // namespace envhost::host::agents
