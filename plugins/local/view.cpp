#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <envhost/variable.hpp>
#include <fstream>
#include <future>
#include <set>

#include "confinement.hpp"
#include "git_guard.hpp"
#include "link/protected_files.hpp"
#include "paths/outer_repository.hpp"
#include "tools.hpp"

namespace envhost::local {
namespace {

namespace fs = std::filesystem;

// Lists what only its owner or group may read. Root's commands could read it with no capability.
const std::vector<std::string>& private_paths_in_etc() {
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

// Returns $HOME first, and then the account's home folder.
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

// Resolves the paths of the setting `key`. Throws for one that cannot be mounted.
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

// Another machine's name in /etc/hosts would spare a command the lookup, and the network's rules
// would see only an address. Returns the file without such lines, or nothing if it has none.
std::string loopback_hosts() {
  std::string kept = "127.0.0.1 localhost\n";
  bool has_others = false;
  std::ifstream file{"/etc/hosts"};
  for (std::string line; std::getline(file >> std::ws, line);) {
    if (line.starts_with("127.") || line.starts_with("::1")) {
      kept += line + '\n';
    } else {
      has_others = has_others || (!line.starts_with('#') && !line.starts_with('f'));
    }
  }
  return has_others ? kept : "";
}

using Kind = Mount::Kind;

constexpr const char* caches_inside = "/.envhost/caches";

constexpr std::array system_folders{"/usr", "/bin",    "/sbin", "/lib", "/lib32",    "/lib64",
                                    "/etc", "/libx32", "/opt",  "/sys", "/nix/store"};

bool is_in_system(const std::string& folder) {
  return std::ranges::count(system_folders, folder) > 0;
}

// A system folder is read-only, so only a folder that is in it already can be a mount point.
bool can_hold_workspace(const std::string& path) {
  const auto is_in_the_way = [&](const char* folder) {
    return lies_in(folder, path) || (lies_in(path, folder) && !fs::is_directory(path));
  };
  return path.starts_with('/') && std::ranges::none_of(system_folders, is_in_the_way) &&
         !lies_in(path, "/proc") && !lies_in(path, "/dev");
}

std::string checked_working_dir(const std::string& path) {
  const std::string normal = (fs::path{path} / "").lexically_normal().parent_path();
  if (!can_hold_workspace(normal)) {
    throw Error{Code::invalid_argument,
                "[local] working_dir must be an absolute path outside the " +
                    std::string{"system's folders, like /workspace, not "} + in_quotes(path)};
  }
  return normal;
}

class Planner {
 public:
  Planner(const Setup& setup, const Confinement& confinement)
      : setup_{setup},
        confinement_{confinement},
        workspace_{real_path(setup.workspace)},
        read_only_{real_paths(confinement.read_only, "read_only")},
        writable_{real_paths(confinement.read_write, "read_write")},
        untrusted_{writable_folders(setup, confinement)} {}

  View plan() && {
    const std::vector<std::string> homes = home_folders();
    view_.workspace =
        confinement_.working_dir ? checked_working_dir(*confinement_.working_dir) : workspace_;
    view_.home = homes.empty() ? "/home/user" : homes.front();
    const bool has_tools = confinement_.tools.value_or(!setup_.lasting);
    auto git =
        has_tools ? std::async(std::launch::async, git_settings, workspace_, view_.home, untrusted_)
                  : std::future<GitSettings>{};
    add_system();
    for (const char* folder : {"/tmp", "/var/tmp", "/dev/shm", view_.home.c_str()}) {
      add(Kind::scratch, folder);
    }
    add_configured_paths();
    if (!setup_.lasting && view_.workspace == workspace_) {
      add_outer_repository(homes);
    }
    add_writable(workspace_, view_.workspace);
    if (has_tools) {
      add_tools(homes);
    }
    hide_secrets(homes);
    add_links();
    if (has_tools) {
      add_home_files(git.get());
    }
    close_parent();
    check_working_dir();
    // The sort is stable because the later of two mounts at one path is the visible one.
    std::ranges::stable_sort(view_.mounts, {}, &Mount::target);
    guard_git(view_, work_tree_.value_or(view_.workspace), untrusted_);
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
    // /etc/resolv.conf is often a link into /run.
    const std::string resolver = real_path("/etc/resolv.conf");
    if (confinement_.is_routed) {
      add(Kind::text, resolver, std::string{"nameserver "} + wire::resolver_address + '\n');
      if (const std::string hosts = loopback_hosts(); !hosts.empty()) {
        add(Kind::text, real_path("/etc/hosts"), hosts);
      }
    } else if (confinement_.network && !lies_in(resolver, "/etc") && fs::exists(resolver)) {
      add(Kind::read_only, resolver, resolver);
    }
  }

  // In a subfolder, the rest of the work tree is shown too, or git would take it for deleted.
  void add_outer_repository(const std::vector<std::string>& homes) {
    const std::optional<OuterRepository> outer = find_outer_repository(workspace_);
    const auto is_too_wide = [&](const std::string& home) {
      return lies_in(home, outer->top.native());
    };
    const auto is_chosen = [&](const std::string& top) {
      return lies_in(outer->common.native(), top);
    };
    if (!outer || outer->top == "/" || std::ranges::any_of(homes, is_too_wide) ||
        std::ranges::any_of(writable_, is_chosen) || std::ranges::any_of(read_only_, is_chosen)) {
      return;
    }
    if (outer->top != workspace_ && !untrusted_.can_replace(outer->top)) {
      add(Kind::read_only, outer->top, outer->top);
      work_tree_ = outer->top;
    }
    add_writable(outer->common, outer->common,
                 confinement_.protect_files
                     ? link::protected_files_of_git(outer->common, outer->own, outer->top)
                     : std::vector<std::string>{});
    writable_.insert(outer->common);
    untrusted_.folders.insert(outer->common);
  }

  void add_tools(const std::vector<std::string>& homes) {
    const auto may_show = [&](const std::string& path) {
      const std::string real = real_path(path);
      const auto is_shown = [&](const Mount& mount) {
        return mount.kind == Kind::scratch
                   ? lies_in(mount.target, real)
                   : mount.kind <= Kind::read_write && lies_in(real, mount.target);
      };
      return std::ranges::none_of(view_.mounts, is_shown) && !untrusted_.can_replace(real) &&
             !lies_in(workspace_, real) && !lies_in(view_.workspace, real) &&
             !lies_in(real, "/proc") && !lies_in(real, "/dev") &&
             !lies_in(real, real_path(setup_.state_root).native()) &&
             std::ranges::none_of(homes,
                                  [&](const std::string& home) { return lies_in(home, real); }) &&
             !untrusted_.can_redirect(path);
    };
    Tools tools = find_tools(view_.home, may_show);
    for (const std::string& path : tools.paths) {
      add(Kind::read_only, path, path);
    }
    for (const std::string& path : tools.credentials) {
      if (!untrusted_.can_replace(path)) {
        add(fs::is_directory(path) ? Kind::hidden_folder : Kind::text, path);
      }
    }
    tool_spellings_.assign(tools.spellings.begin(), tools.spellings.end());
    view_.variables = std::move(tools.variables);
  }

  // The caches are links into one mount, since each mount slows the start.
  void add_home_files(const GitSettings& git) {
    const auto is_free = [&](const std::string& place) {
      return std::ranges::none_of(view_.mounts, [&](const Mount& mount) {
        return lies_in(mount.target, place) ||
               (mount.kind != Kind::scratch && lies_in(place, mount.target));
      });
    };
    for (const auto& [name, text] :
         {std::pair{"/.gitconfig", git.config}, {"/.config/git/ignore", git.ignore}}) {
      if (const std::string place = view_.home + name; !text.empty() && is_free(place)) {
        add(Kind::new_file, place, text);
      }
    }
    const std::string kept = setup_.state_dir + "/caches";
    if (std::error_code unwritable; fs::create_directories(kept, unwritable) || !unwritable) {
      add(Kind::read_write, caches_inside, view_.caches = kept);
    }
    for (std::string name : cache_folders) {
      if (const std::string place = view_.home + '/' + name;
          !view_.caches.empty() && is_free(place)) {
        std::ranges::replace(name, '/', '-');
        ::mkdir((kept + '/' += name).c_str(), S_IRWXU);
        add(Kind::link, place, std::string{caches_inside} + '/' + name);
      }
    }
  }

  // What a command put beside the workspace would vanish with the private folder around it.
  void close_parent() {
    const std::string parent = fs::path{view_.workspace}.parent_path();
    bool is_private = false;
    for (const Mount& mount : view_.mounts) {
      const bool is_scratch = mount.kind == Kind::scratch;
      if (is_scratch || mount.kind == Kind::link ? lies_in(mount.target, parent)
                                                 : lies_in(parent, mount.target)) {
        return;
      }
      is_private = is_private || (is_scratch && lies_in(parent, mount.target));
    }
    if (is_private) {
      add(Kind::hidden_folder, parent);
    }
  }

  // Mounts the read_only and read_write paths. add_writable() covers those in a writable folder.
  void add_configured_paths() {
    for (const std::string& path : read_only_) {
      if (!untrusted_.can_replace(path) && path != workspace_) {
        add(Kind::read_only, path, path);
      }
    }
    for (const std::string& path : writable_) {
      const auto clashes = [&](const std::string& top) {
        return path == top ||
               (lies_in(path, top) && (untrusted_.can_replace(top) || top == workspace_));
      };
      if (std::ranges::any_of(read_only_, clashes)) {
        throw Error{Code::invalid_argument, "[local] read_write: " + in_quotes(path) +
                                                " is also under read_only; keep one of the two"};
      }
      if (!untrusted_.can_replace(path) && path != workspace_) {
        add_writable(path, path);
      }
    }
  }

  void add_writable(const std::string& folder, const std::string& place,
                    std::vector<std::string> guarded = {}) {
    guarded.insert(guarded.end(), read_only_.begin(), read_only_.end());
    guarded.push_back(setup_.state_root);
    if (confinement_.protect_files) {
      std::ranges::copy(link::usual_protected_files(setup_), std::back_inserter(guarded));
    }
    if (!setup_.settings_file.empty() && !is_in_workspace(setup_.settings_file)) {
      guarded.push_back(setup_.settings_file);
    }
    const Kind kind = read_only_.contains(folder) ? Kind::read_only : Kind::read_write;
    add(kind, place, folder);
    Setup within = setup_;
    within.workspace = folder;
    // Pin nested writable folders, or a command could swap one for a link before the next start.
    std::vector<std::string> pinned{writable_.begin(), writable_.end()};
    pinned.push_back(workspace_);
    for (link::Protection& pin : link::protections_for(within, pinned)) {
      const bool is_read_only = std::ranges::any_of(read_only_, [&](const std::string& top) {
        return lies_in(top, folder) && lies_in(folder + '/' + pin.path, top);
      });
      view_.mounts.push_back({is_read_only ? Kind::read_only : Kind::read_write,
                              place + '/' + pin.path, "", std::move(pin.handle)});
    }
    for (link::Protection& protection : link::protections_for(within, guarded)) {
      view_.mounts.push_back({protection.is_read_only ? Kind::read_only : kind,
                              place + '/' + protection.path, "", std::move(protection.handle)});
    }
  }

  // Recreates the links along the configured paths, so that those work as the user spelt them.
  void add_links() {
    StringMap links = links_along(variable("HOME").value_or("/"));
    const std::vector<std::string> workspace{setup_.workspace};
    for (const auto* paths : {&workspace, &confinement_.read_only, &confinement_.read_write,
                              &std::as_const(tool_spellings_)}) {
      for (const std::string& path : *paths) {
        for (const auto& [link, target] : links_along(path)) {
          if (untrusted_.can_replace(link)) {
            throw Error{Code::invalid_argument,
                        "[local] " + in_quotes(path) + " leads through the link " +
                            in_quotes(link) +
                            ", which commands could point anywhere; name the real path"};
          }
          links[link] = target;
        }
      }
    }
    for (const auto& [link, target] : links) {
      if (std::ranges::none_of(view_.mounts, [&link = link](const Mount& mount) {
            return mount.kind == Kind::scratch
                       ? lies_in(mount.target, link)
                       : lies_in(link, mount.target) || lies_in(mount.target, link);
          })) {
        add(Kind::link, link, target);
      }
    }
  }

  // Refuses a working_dir that needs a mount point in the user's own folder or in a read-only one.
  void check_working_dir() const {
    for (const Mount& mount : view_.mounts) {
      const bool is_beneath =
          mount.target != view_.workspace && lies_in(mount.target, view_.workspace);
      const bool is_own = mount.handle || mount.kind > Kind::scratch ||
                          (mount.kind == Kind::scratch && is_beneath &&
                           fs::exists(workspace_ + mount.target.substr(view_.workspace.size())));
      const bool is_above = mount.kind <= Kind::read_write && mount.source != workspace_ &&
                            lies_in(view_.workspace, mount.target) && !is_in_system(mount.target);
      if (view_.workspace != workspace_ && !is_own && (is_beneath || is_above)) {
        throw Error{Code::invalid_argument,
                    "[local] working_dir overlaps " + in_quotes(mount.target) +
                        ", which commands also see; choose another, like /workspace"};
      }
    }
  }

  // Covers `secret` wherever a mounted folder would show it.
  void hide(const std::string& secret, Kind kind) {
    std::set<std::string> places;
    for (const Mount& mount : view_.mounts) {
      if (mount.kind <= Kind::read_write && !mount.source.empty() && mount.source != secret &&
          lies_in(secret, mount.source)) {
        places.insert(mount.target + secret.substr(mount.source.size()));
      }
    }
    for (const std::string& place : places) {
      // A mount that pins or guards a path inside the hidden place would show that path again.
      std::erase_if(view_.mounts, [&](const Mount& mount) {
        return mount.handle && mount.target != place && lies_in(mount.target, place) &&
               !(lies_in(view_.workspace, place) && lies_in(mount.target, view_.workspace));
      });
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
      for (const std::string& path : private_paths_in_etc()) {
        hide(path, Kind::hidden_folder);
      }
    }
  }

  const Setup& setup_;
  const Confinement& confinement_;
  std::string workspace_;
  std::set<std::string> read_only_;
  std::set<std::string> writable_;
  Writable untrusted_;
  std::vector<std::string> tool_spellings_;
  std::optional<std::string> work_tree_;  // if the workspace is only a part of it
  View view_;
};

}  // namespace

Writable writable_folders(const Setup& setup, const Confinement& confinement) {
  Writable writable{{real_path(setup.workspace)}};
  for (const std::string& path : confinement.read_write) {
    writable.folders.insert(real_path(path));
  }
  writable.folders.erase("/");  // then nothing is confined, and no program could be found
  return writable;
}

bool can_show_workspace_at(const std::string& path, const Confinement& confinement) {
  const auto overlaps = [&](const std::string& other) {
    return lies_in(real_path(other).native(), path) || lies_in(path, real_path(other).native());
  };
  const auto lies_beneath = [&](const std::string& folder) { return lies_in(folder, path); };
  return can_hold_workspace(path) && std::ranges::none_of(confinement.read_only, overlaps) &&
         std::ranges::none_of(confinement.read_write, overlaps) &&
         std::ranges::none_of(home_folders(), lies_beneath) && !lies_beneath("/tmp") &&
         !lies_beneath("/var/tmp");
}

View plan_view(const Setup& setup, const Confinement& confinement) {
  // Make the state folder now, or a command could make it first.
  std::error_code unwritable;
  fs::create_directories(setup.state_root, unwritable);
  return Planner{setup, confinement}.plan();
}

}  // namespace envhost::local
