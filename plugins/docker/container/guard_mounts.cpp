#include "container/guard_mounts.hpp"

#include "container/ownership.hpp"
#include "link/protected_files.hpp"
#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Whether a mount that is deeper than `beneath` hides `target`.
bool is_covered(const std::string& target, const Mount& beneath, const std::vector<Mount>& mounts) {
  return std::ranges::any_of(mounts, [&](const Mount& other) {
    return other.target.size() > beneath.target.size() && lies_in(target, other.target);
  });
}

// An empty folder hides the state. A tmpfs would not, since Podman copies into it what it covers.
std::string empty_folder(const Setup& setup) {
  const fs::path folder = fs::path{setup.state_dir} / "empty";
  fs::create_directories(folder);
  return real_path(folder);
}

std::vector<Mount> guards_in(const Mount& mount, Setup setup, std::vector<std::string> files) {
  const fs::path top = real_path(mount.source);
  const fs::path state = real_path(setup.state_root);
  std::vector<Mount> guards;
  const bool holds_state =
      !setup.state_root.empty() && state != top && lies_in(state.native(), top.native());
  if (holds_state) {
    guards.push_back({empty_folder(setup), mount.target / state.lexically_relative(top), true});
    files.push_back(state);  // so that the folders above the state are guarded too
  }
  if (mount.read_only) {
    return guards;
  }
  setup.workspace = mount.source;
  for (const link::Protection& protection : link::protections_for(setup, files)) {
    if (const fs::path source = top / protection.path; !holds_state || source != state) {
      guards.push_back({source, fs::path{mount.target} / protection.path, protection.is_read_only});
    }
  }
  return guards;
}

}  // namespace

std::vector<Mount> mounts_of(const Container& container) {
  std::vector<Mount> mounts;
  for (const json::value& mount : items_at(container.details, {"Mounts"})) {
    mounts.push_back({string_at(mount, {"Type"}) == "bind" ? string_at(mount, {"Source"}) : "",
                      string_at(mount, {"Destination"}), !flag_at(mount, {"RW"})});
  }
  return mounts;
}

std::vector<std::string> protected_files(const BackendContext& context) {
  return context.settings.protect_files ? link::usual_protected_files(context.setup)
                                        : std::vector<std::string>{};
}

std::vector<Mount> guards_for(const Setup& setup, const std::vector<Mount>& mounts,
                              const std::vector<std::string>& files) {
  std::vector<Mount> guards;
  for (const Mount& mount : mounts) {
    if (mount.source.empty()) {
      continue;
    }
    for (Mount& guard : guards_in(mount, setup, files)) {
      if (!is_covered(guard.target, mount, mounts)) {
        guards.push_back(std::move(guard));
      }
    }
  }
  return guards;
}

std::string guards_label(const std::vector<Mount>& guards) {
  json::array sources;
  for (const Mount& guard : guards) {
    sources.emplace_back(guard.source);
  }
  return to_text(sources);
}

std::optional<std::string> broken_guard(const Container& container) {
  const json::value sources = parse_or_null(container.label(label::guards));
  const json::array& listed = items_at(sources, {});
  // The real mounts are checked too, since the label may be inherited from an image.
  for (const Mount& mount : mounts_of(container)) {
    std::error_code missing;
    if (std::ranges::count(listed, json::value(mount.source)) > 0 &&
        fs::canonical(mount.source, missing) != mount.source) {
      return mount.source;
    }
  }
  return {};
}

void warn_of_missing(const Setup& setup, const std::vector<Mount>& guards,
                     const std::string& location, const std::string& remedy) {
  std::string paths;
  for (const Mount& guard : guards) {
    if (guard.read_only) {
      paths += (paths.empty() ? "" : ", ") + guard.target;
    }
  }
  if (!paths.empty()) {
    setup.log(LogLevel::warning, "these are not protected from commands in " + location + ": " +
                                     paths + ". To protect them, " + remedy);
  }
}

}  // namespace envhost::docker
