#include "server/fleet/python_installs.hpp"

#include <algorithm>
#include <envhost/variable.hpp>
#include <fstream>
#include <set>
#include <sstream>
#include <vector>

namespace envhost::server {
namespace {

namespace fs = std::filesystem;

bool holds_python_environment(const fs::path& folder) {
  constexpr int deepest = 2;
  std::error_code problem;
  for (fs::recursive_directory_iterator
           entry{folder, fs::directory_options::skip_permission_denied, problem},
       end;
       !problem && entry != end; entry.increment(problem)) {
    const fs::path name = entry->path().filename();
    if (name == "pyvenv.cfg" || name == "conda-meta") {
      return true;
    }
    if (entry.depth() == deepest || name == ".git" || name == "node_modules") {
      entry.disable_recursion_pending();
    }
  }
  return false;
}

std::vector<fs::path> entries_in(const fs::path& folder) {
  std::error_code missing;
  return {fs::directory_iterator{folder, missing}, fs::directory_iterator{}};
}

// The folders whose lib/pythonX.Y holds packages.
std::set<fs::path> python_prefixes() {
  std::set<fs::path> prefixes{variable("HOME").value_or("") + "/.local"};
  std::istringstream folders{variable("PATH").value_or("")};
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path programs = (fs::path{folder} / "").parent_path();
    prefixes.insert(programs.parent_path());
    // pyenv and conda can switch to any of their Pythons.
    for (const char* others : {"versions", "envs"}) {
      std::ranges::copy(entries_in(programs.parent_path() / others),
                        std::inserter(prefixes, prefixes.end()));
    }
  }
  return prefixes;
}

// An editable install is a .pth or .egg-link file with the path on a line, or a module that has it
// in quotes.
bool is_install_of(const fs::path& file, const std::string& path) {
  const std::string name = file.filename();
  const bool is_finder = name.ends_with(".py") &&
                         (name.starts_with("_") && name.find("editable") != std::string::npos);
  std::error_code gone;
  if ((!name.ends_with(".pth") && !name.ends_with(".egg-link") && !is_finder) ||
      !is_regular_file(file, gone)) {
    return false;
  }
  std::ifstream lines{file};
  for (std::string line; std::getline(lines, line);) {
    line = '"' + line + '"';
    for (std::size_t at = 0; (at = line.find(path, at + 1)) != std::string::npos;) {
      if (std::string_view{"\"'"}.find(line[at - 1]) != std::string::npos &&
          std::string_view{"\"'/\r"}.find(line[at + path.size()]) != std::string::npos) {
        return true;
      }
    }
  }
  return false;
}

bool has_editable_install(const fs::path& prefix, const std::string& path) {
  for (const fs::path& version : entries_in(prefix / "lib")) {
    for (const char* packages : {"site-packages", "dist-packages"}) {
      if (version.filename().native().starts_with("py") &&
          std::ranges::any_of(entries_in(version / packages),
                              [&](const fs::path& file) { return is_install_of(file, path); })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

bool python_leads_to(const std::string& path, const fs::path& folder) {
  std::error_code gone;
  const std::set<std::string> spellings{path, fs::weakly_canonical(path, gone)};
  return holds_python_environment(folder) ||
         std::ranges::any_of(python_prefixes(), [&](const fs::path& prefix) {
           return std::ranges::any_of(spellings, [&](const std::string& spelling) {
             return !spelling.empty() && has_editable_install(prefix, spelling);
           });
         });
}

}  // namespace envhost::server
