#include "host/core/folders.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <envhost/stable_hash.hpp>
#include <sstream>

#include "paths/real_path.hpp"

namespace envhost::host {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> home_folder() {
  if (const auto home = variable("HOME"); home && home->starts_with('/')) {
    return *home;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::getuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr || found->pw_dir[0] != '/') {
    return {};
  }
  return found->pw_dir;
}

// The XDG specification says to ignore a relative path.
std::optional<fs::path> xdg_folder(const char* name, const char* beneath_home) {
  if (const auto folder = variable(name); folder && folder->starts_with('/')) {
    return fs::path{*folder} / "envhost";
  }
  const auto home = home_folder();
  return home ? std::optional{*home / beneath_home / "envhost"} : std::nullopt;
}

fs::path default_state_dir() {
  if (const auto folder = variable("ENVHOST_STATE_DIR")) {
    return resolve_path(*folder, ".");
  }
  if (const auto folder = xdg_folder("XDG_STATE_HOME", ".local/state")) {
    return *folder;
  }
  throw Error{Code::not_found, "there is no home folder to keep state in; set ENVHOST_STATE_DIR"};
}

}  // namespace

fs::path resolve_path(std::string_view path, const fs::path& base) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    throw Error{Code::invalid_argument, "a path cannot be empty or hold a zero byte"};
  }
  fs::path whole = base / path;
  if (path == "~" || path.starts_with("~/")) {
    const auto home = home_folder();
    if (!home) {
      throw Error{Code::not_found, "there is no home folder for ~ to stand for; set HOME"};
    }
    whole = home->string() + std::string{path.substr(1)};
  }
  // Where ".." leads depends on links, so only the file system may remove it.
  fs::path tidy;
  for (const fs::path& part : fs::absolute(whole)) {
    std::error_code missing;
    if (part == "..") {
      const fs::path real = fs::canonical(tidy, missing);
      tidy = (missing ? tidy : real).parent_path();
    } else if (part != "." && !part.empty()) {
      tidy /= part;
    }
  }
  return tidy;
}

std::optional<fs::path> find_settings_file(const PipelineChoice& choice) {
  if (choice.settings_file) {
    return resolve_path(choice.settings_file->native(), ".");
  }
  if (const auto file = variable("ENVHOST_CONFIG")) {
    return resolve_path(*file, ".");
  }
  // A dangling link counts as a file, since ignoring it would silently drop the user's sandbox.
  const auto folder = xdg_folder("XDG_CONFIG_HOME", ".config");
  std::error_code unreachable;
  if (folder && fs::exists(fs::symlink_status(*folder / "envhost.toml", unreachable))) {
    return *folder / "envhost.toml";
  }
  return {};
}

Installation with_defaults(Installation installation) {
  if (installation.library_dir.empty()) {
    const fs::path program = fs::read_symlink("/proc/self/exe");
    installation.library_dir = program.parent_path().parent_path() / "lib/envhost";
  }
  if (installation.state_dir.empty()) {
    installation.state_dir = default_state_dir();
  }
  return installation;
}

std::vector<fs::path> default_plugin_folders(const Installation& installation) {
  std::vector<fs::path> folders;
  std::istringstream entries{variable("ENVHOST_PLUGIN_PATH").value_or("")};
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty()) {
      folders.push_back(resolve_path(entry, "."));
    }
  }
  folders.push_back(installation.library_dir / "plugins");
  return folders;
}

fs::path workspace_state_dir(const Pipeline& pipeline) {
  fs::path workspace = pipeline.workspace;
  if (workspace.is_absolute()) {
    workspace = resolve_path(real_path(workspace).native(), "/");
  }
  std::string key = workspace.native();
  // A path in a sandbox, such as /workspace, is the same for every project.
  if (!pipeline.workspace_is_folder) {
    const std::string file =
        pipeline.settings_file.empty() ? "" : real_path(pipeline.settings_file).native();
    key = pipeline.backend_name() + '\0' + file + '\0' + pipeline.workspace;
  }
  constexpr std::size_t longest = 64;
  std::string name{utf8::without_partial_end(workspace.filename().string().substr(0, longest))};
  return pipeline.installation.state_dir / "workspaces" /
         ((name.empty() ? "workspace" : name) + '-' + stable_hash(key));
}

}  // namespace envhost::host
