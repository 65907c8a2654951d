#include "guest/files/workspace.hpp"

#include <climits>
#include <filesystem>

#include "paths/real_path.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {
namespace {

// The top folder changes owner last, so that its owner tells whether the whole tree is done.
void chown_tree(const std::string& top, const User& user) {
  const std::optional<struct stat> status = stat_at(AT_FDCWD, top);
  if (!status || status->st_uid == user.uid) {
    return;
  }
  const auto change_owner = [&](int parent, const std::string& name) {
    std::ignore = ::fchownat(parent, name.c_str(), user.uid, user.gid, AT_SYMLINK_NOFOLLOW);
  };
  TreeWalker walker{open_directory(AT_FDCWD, top)};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    change_owner(entry->parent->get(), entry->name);
    if (entry->type == DT_DIR) {
      walker.enter(*entry);
    }
  }
  change_owner(AT_FDCWD, top);
}

}  // namespace

Workspace::Workspace(const wire::Configure& configuration, User owner)
    : owner_{std::move(owner)},
      aliases_{configuration.aliases},
      covers_machine_{configuration.image.has_value()} {
  make(configuration.workspace);
  // A new volume for a copied workspace is empty and owned by root.
  if (configuration.ephemeral && !owner_.is_own &&
      std::filesystem::is_empty(configuration.workspace)) {
    [[maybe_unused]] const int outcome =
        ::chown(configuration.workspace.c_str(), owner_.uid, owner_.gid);
  }
  if (configuration.adopts_workspace && !owner_.is_own) {
    chown_tree(configuration.workspace, owner_);
  }
  path_ = std::filesystem::canonical(configuration.workspace);
  boundary_ = configuration.beneath_workspace ? path_ : "/";
  working_directory_ = configuration.working_directory.value_or(path_);
}

void Workspace::make(const std::string& path) const {
  std::error_code problem;
  if (std::filesystem::create_directories(path, problem) && !owner_.is_own &&
      ::chown(path.c_str(), owner_.uid, owner_.gid) != 0) {
    problem.assign(errno, std::generic_category());
  }
  if (problem) {
    throw system_failure("cannot use " + in_quotes(path) + " as the workspace",
                         problem.value() == EEXIST ? ENOTDIR : problem.value());
  }
}

// The boundary is opened anew each time, because a command may delete the workspace and make it
// again.
Fd Workspace::open_boundary() const {
  constexpr int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd boundary{::open(boundary_.c_str(), flags)};
  if (!boundary && errno == ENOENT) {
    make(boundary_);
    boundary.reset(::open(boundary_.c_str(), flags));
  }
  if (!boundary) {
    throw system_failure("cannot open the workspace " + in_quotes(boundary_));
  }
  return boundary;
}

std::string Workspace::working_directory() const {
  const std::lock_guard lock{mutex_};
  return working_directory_;
}

void Workspace::set_working_directory(std::string path) {
  const std::lock_guard lock{mutex_};
  working_directory_ = std::move(path);
}

// Turns a path of the host into the guest's, by the longest alias that matches. A path in the
// workspace is not taken for the host's, even if the host has the same path.
std::string Workspace::translated(const std::string& path) const {
  for (auto alias = aliases_.rbegin(); alias != aliases_.rend(); ++alias) {
    if (lies_in(path, alias->first) &&
        (!lies_in(path, path_) || alias->first.size() > path_.size())) {
      return alias->second + path.substr(alias->first.size());
    }
  }
  return path;
}

Location Workspace::find(const std::string& path, const ResolveOptions& how) const {
  if (path.empty() || path.size() >= PATH_MAX || path.find('\0') != std::string::npos) {
    throw Error{
        Code::invalid_argument,
        "a path must have 1 to 4095 bytes and no zero byte; \".\" is the working directory"};
  }
  std::string absolute = translated(path);
  if ((path == "~" || path.starts_with("~/")) && !owner_.home.empty()) {
    absolute.replace(0, 1, owner_.home);
  } else if (!path.starts_with('/')) {
    const std::string directory = working_directory();
    if (directory != boundary_ && ::access(directory.c_str(), F_OK) != 0 && errno == ENOENT) {
      throw Error{Code::not_found, "the working directory " + in_quotes(directory) +
                                       " is gone; call change_directory with " + in_quotes(path_)};
    }
    absolute = join_path(directory, path);
  }
  Location location = resolve_beneath(open_boundary(), boundary_, absolute, how, path);
  if (names_a_folder(path)) {
    const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
    if (status && !S_ISDIR(status->st_mode)) {
      throw system_failure("cannot reach " + in_quotes(path), ENOTDIR);
    }
  }
  return location;
}

OpenFolder Workspace::find_directory(const std::string& path, const ResolveOptions& how) const {
  Location location = find(path, how);
  Fd folder = open_directory(location.parent.get(), location.name);
  if (!folder) {
    throw system_failure("cannot open the folder " + in_quotes(path));
  }
  return {std::move(folder), std::move(location.path)};
}

Fd Workspace::open_top() const {
  // With anything but a folder there, no step could be recorded or undone.
  if (struct stat top{};
      covers_machine_ && ::lstat(path_.c_str(), &top) == 0 && !S_ISDIR(top.st_mode)) {
    std::ignore = ::rename(path_.c_str(), (path_ + ".replaced-" + random_id()).c_str());
  }
  if (::access(path_.c_str(), F_OK) != 0 && errno == ENOENT) {
    make(path_);
  }
  return Fd::checked(open_directory(AT_FDCWD, path_).release(), "cannot open the workspace");
}

std::shared_ptr<const paths::DeniedPaths> Workspace::denied_by(
    const std::vector<std::string>& lines) {
  const std::lock_guard lock{mutex_};
  if (!denied_ || lines != denied_lines_) {
    denied_ = std::make_shared<const paths::DeniedPaths>(
        lines, path_,
        [this](const std::string& folder) { return real_path(translated(folder)).native(); });
    denied_lines_ = lines;
  }
  return denied_;
}

std::string Workspace::shown(const std::string& path) const {
  const std::lock_guard lock{mutex_};
  if (path == working_directory_) {
    return ".";
  }
  const std::string prefix = join_path(working_directory_, "");
  if (!path.starts_with(prefix)) {
    return path;
  }
  // A leading ~ would be taken for the home folder when it is passed back.
  return (path[prefix.size()] == '~' ? "./" : "") + path.substr(prefix.size());
}

void WorkspaceView::check_contents(const Location& folder, const std::string& path,
                                   const std::string& subject) const {
  if (denied_ == nullptr) {
    return;
  }
  const auto check_readable = [&](bool opened) {
    if (!opened && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
      throw system_failure("cannot tell whether " + subject + " denied by [policy] deny_paths");
    }
  };
  Fd top = open_directory(folder.parent.get(), folder.name);
  if (!top) {
    check_readable(false);
    return;
  }
  TreeWalker walker{std::move(top)};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    if (const std::string* rule =
            denied_->rule_for(join_path(path, entry->path), may_be_folder(entry->type))) {
      throw paths::denial(subject, *rule);
    }
    if (entry->type == DT_DIR) {
      check_readable(walker.enter(*entry) != nullptr);
    }
  }
}

}  // namespace envhost::guest
