#include "view.hpp"

#include <pwd.h>

#include <envhost/real_path.hpp>
#include <envhost/variable.hpp>
#include <set>

#include "link/protected_files.hpp"

namespace envhost::local {
namespace {

namespace fs = std::filesystem;
using Kind = Mount::Kind;

constexpr std::array system_folders{"/usr", "/bin",    "/sbin", "/lib", "/lib32",    "/lib64",
                                    "/etc", "/libx32", "/opt",  "/sys", "/nix/store"};

// Root's commands have no capability left, but root's own files would still be theirs to read.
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

// HOME first, and then the account's.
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

std::string checked_working_dir(const std::string& path) {
  const std::string normal = (fs::path{path} / "").lexically_normal().parent_path();
  const auto holds_it = [&](const char* folder) { return lies_in(normal, folder); };
  if (!normal.starts_with('/') || normal == "/" || std::ranges::any_of(system_folders, holds_it) ||
      holds_it("/proc") || holds_it("/dev")) {
    throw Error{Code::invalid_argument,
                "[local] working_dir must be an absolute path outside the " +
                    std::string{"system's folders, like /workspace, not "} + in_quotes(path)};
  }
  return normal;
}

class Planner {
 public:
  Planner(const Setup& setup, const Confinement& confinement)
      : setup_{setup}, confinement_{confinement}, workspace_{real_path(setup.workspace)} {}

  View plan() && {
    const std::vector<std::string> homes = home_folders();
    view_.workspace =
        confinement_.working_dir ? checked_working_dir(*confinement_.working_dir) : workspace_;
    view_.home = homes.empty() ? "/home/user" : homes.front();
    add_system();
    for (const char* folder : {"/tmp", "/var/tmp", "/dev/shm", view_.home.c_str()}) {
      add(Kind::scratch, folder);
    }
    add_chosen(Kind::read_only, confinement_.read_only, "read_only");
    add_chosen(Kind::read_write, confinement_.read_write, "read_write");
    add_workspace();
    hide_secrets(homes);
    // Of two at one path, the later is seen.
    std::ranges::stable_sort(view_.mounts, {}, &Mount::target);
    return std::move(view_);
  }

 private:
  void add(Kind kind, const std::string& target, const std::string& source = {}) {
    view_.mounts.push_back({kind, target, source});
  }

  [[nodiscard]] bool is_in_workspace(const std::string& path) const {
    return lies_in(path, setup_.workspace) || lies_in(real_path(path).native(), workspace_);
  }

  void add_system() {
    for (const char* folder : system_folders) {
      if (fs::is_symlink(folder)) {
        add(Kind::link, folder, fs::read_symlink(folder));
      } else if (fs::exists(folder)) {
        add(Kind::read_only, folder, folder);
      }
    }
    // Often a link into /run.
    if (const std::string resolver = real_path("/etc/resolv.conf");
        confinement_.network && !lies_in(resolver, "/etc") && fs::exists(resolver)) {
      add(Kind::read_only, resolver, resolver);
    }
  }

  void add_chosen(Kind kind, const std::vector<std::string>& paths, const std::string& key) {
    for (const std::string& path : paths) {
      if (::access(path.c_str(), F_OK) != 0) {
        throw system_failure("[local] " + key + ": cannot use " + in_quotes(path));
      }
      if (path == "/" || lies_in(path, "/proc")) {
        throw Error{Code::invalid_argument, "[local] " + key + ": " + in_quotes(path) +
                                                " is too wide; name what is needed"};
      }
      if (!is_in_workspace(path)) {
        add(kind, path, real_path(path));
      }
    }
  }

  void add_workspace() {
    std::vector<std::string> guarded = confinement_.read_only;
    guarded.push_back(setup_.state_root);
    if (confinement_.protect_files) {
      std::ranges::copy(link::usual_protected_files(setup_), std::back_inserter(guarded));
    }
    const bool is_read_only =
        std::ranges::any_of(confinement_.read_only,
                            [&](const std::string& path) { return real_path(path) == workspace_; });
    // A chosen folder around it shows it a second time, and must not open what is guarded.
    std::vector<std::string> places{view_.workspace};
    for (const Mount& mount : view_.mounts) {
      if (mount.kind == Kind::read_write && lies_in(workspace_, mount.source)) {
        places.push_back(mount.target + workspace_.substr(mount.source.size()));
      }
    }
    for (const std::string& place : std::set(places.begin(), places.end())) {
      add(is_read_only ? Kind::read_only : Kind::read_write, place, workspace_);
      for (link::Protection& protection : link::protections_for(setup_, guarded)) {
        view_.mounts.push_back(
            {protection.is_read_only || is_read_only ? Kind::read_only : Kind::read_write,
             place + '/' + protection.path, "", std::move(protection.handle)});
      }
    }
  }

  // Wherever a folder that is shown holds it.
  void hide(const std::string& secret, Kind kind) {
    std::set<std::string> places;
    for (const Mount& mount : view_.mounts) {
      if (mount.kind <= Kind::read_write && !mount.source.empty() && mount.source != secret &&
          lies_in(secret, mount.source)) {
        places.insert(mount.target + secret.substr(mount.source.size()));
      }
    }
    for (const std::string& place : places) {
      if (fs::exists(secret)) {
        add(fs::is_directory(secret) ? kind : Kind::hidden_file, place);
      }
    }
  }

  void hide_secrets(const std::vector<std::string>& homes) {
    for (const std::string& home : std::set(homes.begin(), homes.end())) {
      hide(home, Kind::scratch);
    }
    hide(real_path(setup_.state_root), Kind::hidden_folder);
    if (!setup_.settings_file.empty() && !is_in_workspace(setup_.settings_file)) {
      hide(real_path(setup_.settings_file), Kind::hidden_folder);
    }
    if (::geteuid() == 0) {
      for (const std::string& path : closed_to_others_in_etc()) {
        hide(path, Kind::hidden_folder);
      }
    }
  }

  const Setup& setup_;
  const Confinement& confinement_;
  std::string workspace_;
  View view_;
};

}  // namespace

View plan_view(const Setup& setup, const Confinement& confinement) {
  // Made now, or a command could make it first.
  std::error_code unwritable;
  fs::create_directories(setup.state_root, unwritable);
  return Planner{setup, confinement}.plan();
}

}  // namespace envhost::local
