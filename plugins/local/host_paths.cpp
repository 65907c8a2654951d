#include "host_paths.hpp"

#include <pwd.h>
#include <unistd.h>

#include <envhost/variable.hpp>

#include "paths/real_path.hpp"

namespace envhost::local {

namespace fs = std::filesystem;

const std::vector<std::string>& closed_to_others_in_etc() {
  static const std::vector<std::string> paths = [] {
    std::vector<std::string> found;
    std::error_code problem;
    for (fs::recursive_directory_iterator entry{"/etc", problem}, end; !problem && entry != end;
         entry.increment(problem)) {
      std::error_code vanished;
      if (!entry->is_symlink(vanished) &&
          (entry->status(vanished).permissions() & fs::perms::others_read) == fs::perms::none) {
        found.push_back(entry->path());
        entry.disable_recursion_pending();
      }
    }
    return found;
  }();
  return paths;
}

std::vector<std::string> home_folders() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  std::vector<std::string> homes;
  for (const std::string& home :
       {variable("HOME").value_or(""), std::string{found != nullptr ? found->pw_dir : ""}}) {
    // A service's account may have a system folder for a home.
    if (const std::string real = real_path(home);
        home.starts_with('/') && real != "/" && !lies_in(real, "/usr") && real != "/dev/null") {
      homes.push_back(real);
    }
  }
  return homes;
}

std::set<std::string> real_paths(const std::vector<std::string>& paths, const std::string& key) {
  std::set<std::string> reals;
  for (const std::string& path : paths) {
    if (::access(path.c_str(), F_OK) != 0) {
      throw system_failure("[local] " + key + ": cannot use " + in_quotes(path));
    }
    const std::string& real = *reals.insert(real_path(path)).first;
    if (real == "/" || lies_in(real, "/proc")) {
      throw Error{Code::invalid_argument,
                  "[local] " + key + ": " + in_quotes(path) + " is too wide; name what is needed"};
    }
  }
  return reals;
}

StringMap links_along(const std::string& path) {
  StringMap links;
  fs::path so_far = "/";
  for (const fs::path& name : fs::path{path}.relative_path()) {
    const fs::path place = so_far / name;
    so_far = real_path(place);
    if (std::error_code unreachable; fs::is_symlink(place, unreachable)) {
      links[place] = so_far;
    }
  }
  return links;
}

}  // namespace envhost::local
