#include "link/protected_files.hpp"

#include <sys/stat.h>

#include <envhost/operations/commands.hpp>
#include <envhost/streams.hpp>
#include <set>

#include "paths/outer_repository.hpp"

namespace envhost::link {
namespace {

namespace fs = std::filesystem;

constexpr int no_follow = O_PATH | O_NOFOLLOW | O_CLOEXEC;

bool has_type(const Fd& fd, mode_t type) {
  struct stat status{};
  return ::fstat(fd.get(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

// Returns `path` relative to the workspace. Empty if it lies elsewhere, or is the workspace.
fs::path from_workspace(const Setup& setup, const fs::path& path) {
  for (const fs::path& top : {fs::path{setup.workspace}, real_path(setup.workspace)}) {
    for (const fs::path& spelling : {path, real_path(path)}) {
      if (spelling != top && lies_in(spelling.native(), top.native())) {
        return spelling.lexically_relative(top);
      }
    }
  }
  return {};
}

// Opens each component of the path in turn. Empty if one is missing or is a link.
std::vector<Protection> steps_to(const Setup& setup, const fs::path& relative) {
  const Fd top{::open(setup.workspace.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  std::vector<Protection> steps;
  fs::path so_far;
  for (const fs::path& name : relative) {
    Fd handle{::openat((steps.empty() ? top : steps.back().handle).get(), name.c_str(), no_follow)};
    so_far /= name;
    if (handle && has_type(handle, S_IFLNK)) {
      setup.log(LogLevel::warning, "cannot keep commands from changing " +
                                       in_quotes(relative.native()) + ", since " +
                                       in_quotes(so_far.native()) + " is a link");
      return {};
    }
    if (!handle) {
      return {};
    }
    steps.push_back({so_far, so_far == relative, std::move(handle)});
  }
  return steps;
}

// Lists .git and its submodules' folders, up to a limit, since commands can add any number of them.
std::vector<std::string> git_folders(const std::string& git) {
  constexpr std::size_t most = 32;
  std::vector<std::string> folders{git};
  std::error_code problem;
  int entries_left = 1000;
  for (fs::recursive_directory_iterator entry{git + "/modules", problem}, end;
       !problem && entry != end && folders.size() <= most && --entries_left > 0;
       entry.increment(problem)) {
    if (::access((entry->path() / "HEAD").c_str(), F_OK) == 0) {
      folders.push_back(entry->path());
      entry.disable_recursion_pending();
    }
  }
  return folders;
}

// Git prunes what it keeps for a worktree that it cannot see, with that worktree's index and HEAD.
std::vector<std::string> unseen_worktrees(const std::string& git, const fs::path& top) {
  constexpr std::size_t most = 64;
  std::vector<std::string> folders;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator{git + "/worktrees", gone}) {
    const fs::path place = path_named_in(entry.path() / "gitdir", "");
    if (folders.size() < most && exists(place, gone) && !lies_in(place.native(), top.native())) {
      folders.push_back(entry.path());
    }
  }
  return folders;
}

}  // namespace

std::vector<std::string> protected_files_of_git(const std::string& git, const std::string& own,
                                                const std::string& top) {
  const Fd handle{::open(git.c_str(), no_follow)};
  if (!has_type(handle, S_IFDIR)) {
    return {git};  // in a linked worktree, a file that says where the rest is
  }
  // Only what exists can be mounted. To git, empty is the same as missing.
  ::mkdirat(handle.get(), "hooks", ACCESSPERMS);
  ::mknodat(handle.get(), "config", S_IFREG | DEFFILEMODE, 0);
  std::vector<std::string> paths = unseen_worktrees(git, real_path(top));
  std::vector<std::string> folders = git_folders(git);
  if (own != git) {
    std::ranges::copy(git_folders(own), std::back_inserter(folders));
    paths.push_back(own + "/gitdir");
  }
  for (const std::string& folder : folders) {
    for (const char* name : {"/hooks", "/config", "/config.worktree", "/commondir"}) {
      paths.push_back(folder + name);
    }
  }
  return paths;
}

std::vector<std::string> usual_protected_files(const Setup& setup) {
  if (setup.lasting && lies_in(setup.workspace, setup.state_root)) {
    return {};
  }
  const std::string git = setup.workspace + "/.git";
  std::vector<std::string> paths = protected_files_of_git(git, git, setup.workspace);
  if (!setup.settings_file.empty()) {
    paths.push_back(setup.settings_file);
  }
  return paths;
}

std::vector<Protection> protections_for(const Setup& setup, const std::vector<std::string>& paths) {
  std::map<std::string, Protection> by_path;
  for (const std::string& path : paths) {
    for (Protection& step : steps_to(setup, from_workspace(setup, path))) {
      if (Protection& kept = by_path[step.path]; !kept.is_read_only) {
        kept = std::move(step);
      }
    }
  }
  std::vector<Protection> protections;
  for (auto& [path, protection] : by_path) {
    // A writable folder mounted beneath a read-only one would open it again.
    if (std::ranges::none_of(protections, [&path = path](const Protection& above) {
          return above.is_read_only && lies_in(path, above.path);
        })) {
      protections.push_back(std::move(protection));
    }
  }
  return protections;
}

Result explain_protection(const Call& call, const std::function<Result(const Call&)>& run) {
  std::set<std::string_view> notes;
  const auto look_at = [&](std::string_view text) {
    const auto has = [&](std::string_view words) {
      return ::memmem(text.data(), text.size(), words.data(), words.size()) != nullptr;
    };
    if (has("config: Device or resource busy")) {
      notes.insert(
          "Git could not store a setting, such as a branch's upstream. .git/config is read-only "
          "here, since a setting can make git run a program outside the sandbox. Do without the "
          "setting, or ask the user to store it.");
    }
    if (has(": Read-only file system") &&
        (has("unable to unlink") || has("unable to create file"))) {
      notes.insert(
          "Git could not change files outside the workspace, so its work is half done, and a "
          "commit could revert those files. Undo this step. To switch, merge or stash there, the "
          "user must make the whole repository the workspace.");
    }
  };
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    // Searching a flood of output would slow it, and git's complaints are short.
    look_at(bytes.substr(0, 4096));
    call.output->write(channel, bytes);
  }};
  Call watched = call;
  watched.output = call.output != nullptr ? &sink : nullptr;
  Result result = run(watched);
  look_at(result.text());
  for (const std::string_view note : notes) {
    add_note(result, note);
  }
  return result;
}

}  // namespace envhost::link
