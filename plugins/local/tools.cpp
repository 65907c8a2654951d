#include "tools.hpp"

#include <glob.h>

#include <boost/algorithm/string/join.hpp>
#include <envhost/variable.hpp>
#include <fstream>
#include <sstream>

#include "link/run_program.hpp"
#include "paths/real_path.hpp"

namespace envhost::local {
namespace {

namespace fs = std::filesystem;

// A version manager's folder, which shims and virtual environments lead to.
struct Manager {
  const char* usual;  // from the home folder
  const char* variable = nullptr;
};

constexpr std::array managers{Manager{".pyenv", "PYENV_ROOT"},
                              Manager{".rustup", "RUSTUP_HOME"},
                              Manager{".nvm", "NVM_DIR"},
                              Manager{".rbenv", "RBENV_ROOT"},
                              Manager{".asdf", "ASDF_DATA_DIR"},
                              Manager{".volta", "VOLTA_HOME"},
                              Manager{".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"},
                              Manager{".local/share/mise/installs"},
                              Manager{".tool-versions"}};

constexpr std::array tool_variables{"PATH",         "PYENV_VERSION",     "RUSTUP_TOOLCHAIN",
                                    "GOROOT",       "JAVA_HOME",         "VIRTUAL_ENV",
                                    "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_EXE"};

// A folder with one of these is an installation and nothing else: conda, a virtual environment, a
// JDK, Node, Go or Homebrew.
constexpr std::array installation_marks{"conda-meta",   "pyvenv.cfg", "lib/jvm.cfg",
                                        "include/node", "pkg/tool",   "Cellar"};

// These may hold a token, or a URL with a password.
constexpr const char* credential_files =
    "/{{,envs/*/}{.condarc,condarc,.mambarc,pip.conf,conda-meta/state,etc/conda/*.d/env_vars*},"
    "condarc.d/*,pkgs/urls{,.txt},credentials{,.toml},uv-receipt.toml,pipx_metadata.json,.npmrc,"
    ".netrc,.env,{,versions/node/*/}etc/npmrc,versions/*/pip.conf}";

bool is_present(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

class ToolFinder {
 public:
  explicit ToolFinder(const std::function<bool(const std::string&)>& may_show)
      : may_show_{may_show} {}

  Tools find(const std::string& home) && {
    for (const char* name : tool_variables) {
      if (const auto value = variable(name)) {
        tools_.variables[name] = *value;
      }
    }
    for (const auto& [usual, name] : managers) {
      const std::string root =
          (name != nullptr ? variable(name) : std::nullopt).value_or(home + '/' + usual);
      if (show(root) && name != nullptr) {
        tools_.variables[name] = root;
      }
    }
    std::istringstream folders{variable("PATH").value_or("")};
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (is_new(folder)) {
        show_programs(folder);
        follow_links_in(folder);
      } else if (const fs::path prefix = real_path(folder).parent_path();
                 (lies_in(prefix.native(), "/opt") || lies_in(prefix.native(), "/usr/local")) &&
                 is_installation(prefix)) {
        note_credentials(prefix);
      }
    }
    return std::move(tools_);
  }

 private:
  [[nodiscard]] bool is_shown(const std::string& real) const {
    return std::ranges::any_of(tools_.paths,
                               [&](const std::string& top) { return lies_in(real, top); });
  }

  [[nodiscard]] bool is_new(const fs::path& path) const {
    return path.is_absolute() && is_present(path) && may_show_(path) &&
           !tools_.spellings.contains(path);
  }

  bool show(const fs::path& path) {
    if (!is_new(path)) {
      return false;
    }
    tools_.spellings.insert(path);
    if (const std::string real = real_path(path); !is_shown(real)) {
      std::erase_if(tools_.paths, [&](const std::string& inner) { return lies_in(inner, real); });
      tools_.paths.insert(real);
      note_credentials(real);
    }
    return true;
  }

  void note_credentials(const std::string& folder) {
    std::string pattern;
    for (const char letter : folder) {
      pattern.append(std::string_view{"*?[]{},\\"}.find(letter) != std::string_view::npos ? "\\"
                                                                                          : "") +=
          letter;
    }
    glob_t found{};
    ::glob((pattern + credential_files).c_str(), GLOB_BRACE, nullptr,
           &found);  // NOLINT(concurrency-mt-unsafe)
    for (const char* file : std::span{found.gl_pathv, found.gl_pathc}) {
      if (std::error_code gone;
          fs::is_regular_file(fs::symlink_status(file, gone)) && real_path(file) == file) {
        tools_.credentials.insert(file);
      }
    }
    ::globfree(&found);
    // Homebrew's services keep their data there.
    if (const std::string data = folder + "/var";
        is_present(folder + "/Cellar") && is_present(data) && real_path(data) == data) {
      tools_.credentials.insert(data);
    }
  }

  // Shows a folder of programs, and what they load from beside it.
  void show_programs(const fs::path& folder) {
    const fs::path prefix = real_path(folder).parent_path();
    if (const bool is_bin = real_path(folder).filename().native().ends_with("bin");
        is_bin && !is_installation(prefix)) {
      for (const char* part : {"lib", "lib64", "libexec", "include"}) {
        show(prefix / part);
      }
    } else if (is_bin) {
      show(prefix);
    }
    show(folder);
  }

  static bool is_installation(const fs::path& prefix) {
    return std::ranges::any_of(installation_marks,
                               [&](const char* mark) { return is_present(prefix / mark); });
  }

  // pipx, uv and others put only a link on the PATH.
  void follow_links_in(const fs::path& folder) {
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator{folder, unreadable}) {
      const fs::path target = entry.is_symlink(unreadable) ? real_path(entry.path()) : "";
      if (target.empty() || !entry.is_regular_file(unreadable) ||
          ::access(target.c_str(), X_OK) != 0) {
        continue;
      }
      if (const fs::path prefix = target.parent_path().parent_path();
          !is_shown(target) && may_show_(entry.path())) {
        show(is_installation(prefix) ? prefix : target);
      }
    }
  }

  const std::function<bool(const std::string&)>& may_show_;
  Tools tools_;
};

}  // namespace

Tools find_tools(const std::string& home, const std::function<bool(const std::string&)>& may_show) {
  return ToolFinder{may_show}.find(home);
}

GitSettings git_settings(const std::string& folder, const std::string& home,
                         const Writable& writable) {
  const std::string program = writable.safe_program("git");
  if (program.empty()) {
    return {};
  }
  // The program may be a script that starts others from the PATH.
  std::vector<std::string> environment{"PATH=" + boost::algorithm::join(writable.safe_path(), ":")};
  for (const std::string name :
       {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"}) {
    if (const auto value = variable(name.c_str())) {
      environment.push_back(name + '=' + *value);
    }
  }
  link::ChildSpec git{.argv = {program, "config", "--null", "--show-scope", "--get-regexp",
                               R"(^(user\.(name|email)|init\.defaultbranch|core\.excludesfile)$)"},
                      .directory = folder};
  git.environment = std::move(environment);
  std::istringstream entries;
  try {
    entries.str(link::run_program(std::move(git), "", after_ms(5000), -1).out);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): git then says that it lacks a name
  }
  std::string ignore_file = variable("XDG_CONFIG_HOME").value_or(home + "/.config") + "/git/ignore";
  std::ostringstream config;
  config << "[gc]\n\tworktreePruneExpire = never\n";  // other worktrees cannot be seen
  for (std::string scope, section, key, value;
       std::getline(entries, scope, '\0') && std::getline(entries, section, '.') &&
       std::getline(entries, key) && std::getline(entries, value, '\0');) {
    std::erase(value, '\n');
    if (scope != "global") {
      continue;  // commands can read the others, and may have written them
    }
    if (section == "core") {
      ignore_file = value.starts_with("~/") ? home + value.substr(1) : value;
    } else {
      config << '[' << section << "]\n\t" << key << " = " << std::quoted(value) << '\n';
    }
  }
  std::ostringstream ignore;
  if (ignore_file.starts_with('/') && !writable.can_redirect(ignore_file)) {
    ignore << std::ifstream{ignore_file}.rdbuf();
  }
  return {config.str(), ignore.str()};
}

}  // namespace envhost::local
