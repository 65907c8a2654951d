#include "link/outer_ignores.hpp"

#include <envhost/limits.hpp>
#include <envhost/variable.hpp>

#include "link/run_program.hpp"
#include "paths/real_path.hpp"

namespace envhost::link {
namespace {

// Empty unless it is an ordinary file, and no link.
std::string text_of_ignore_file(const std::filesystem::path& path) {
  std::error_code unreachable;
  const Fd file{is_regular_file(symlink_status(path, unreachable))
                    ? ::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                    : -1};
  return file ? read_all(file.get(), limits::mib) : "";
}

// Git is asked, since its settings may include other files on conditions that only it can judge.
std::filesystem::path excludes_file(const std::filesystem::path& repository, int cancel_fd) {
  Finished git{.exit_code = 1};
  try {
    git = run_program(
        {.argv = {"git", "config", "--null", "--show-scope", "--path", "core.excludesFile"},
         .directory = repository},
        "", after_ms(5000), cancel_fd);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without git, there are no settings
  }
  if (git.exit_code != 0) {
    const std::string home = variable("HOME").value_or("");
    return real_path(variable("XDG_CONFIG_HOME").value_or(home + "/.config") + "/git/ignore");
  }
  const std::string_view scope = git.out.c_str();
  const std::filesystem::path file =
      real_path(repository / &git.out[std::min(git.out.size(), scope.size() + 1)]);
  // A command may have written the repository's settings, and must not be sent any file it names.
  const bool is_users = scope != "local" && scope != "worktree";
  return is_users || lies_in(file.native(), repository.native()) ? file : "";
}

}  // namespace

void add_outer_ignores(const std::string& workspace, wire::Configure& configuration,
                       int cancel_fd) {
  const std::filesystem::path start = real_path(workspace);
  std::vector<wire::OuterIgnoreFile> files;
  std::filesystem::path folder = start;
  const auto add = [&](std::string text) {
    if (folder != start && !text.empty()) {
      files.insert(files.begin(), {start.lexically_relative(folder), std::move(text)});
    }
  };
  while (::access((folder / ".git").c_str(), F_OK) != 0) {
    if (!folder.is_absolute() || !folder.has_relative_path()) {
      return;
    }
    folder = folder.parent_path();
    add(text_of_ignore_file(folder / ".gitignore"));
  }
  configuration.user_ignores = text_of_ignore_file(excludes_file(folder, cancel_fd));
  add(text_of_ignore_file(folder / ".git/info/exclude"));
  add(configuration.user_ignores);
  configuration.outer_ignores = std::move(files);
}

}  // namespace envhost::link
