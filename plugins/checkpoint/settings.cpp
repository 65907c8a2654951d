#include "settings.hpp"

#include <filesystem>

#include "paths/real_path.hpp"

namespace envhost::checkpoint {

namespace fs = std::filesystem;

Settings completed(Settings settings, const Setup& setup, const std::string& workspace) {
  // People write these as paths too, which in a .gitignore would match nothing.
  for (std::vector<std::string>* patterns : {&settings.include, &settings.exclude}) {
    for (std::string& pattern : *patterns) {
      if (pattern.starts_with("./") || pattern.starts_with(workspace + '/')) {
        pattern.erase(0, pattern[0] == '.' ? 1 : workspace.size());
      }
    }
  }
  if (setup.lasting && settings.store) {
    const fs::path shared = (fs::path{*settings.store} / "").lexically_normal().parent_path();
    settings.store = shared.native() + ".environments/" + setup.environment_id;
  }
  settings.store = real_path(settings.store.value_or(setup.state_dir));
  // A store inside the workspace would capture itself.
  if (const std::string prefix = fs::path{workspace} / "";
      !workspace.empty() && settings.store->starts_with(prefix)) {
    setup.log(settings.allow_home ? LogLevel::debug : LogLevel::warning,
              "the checkpoint store " + in_quotes(*settings.store) +
                  " is inside the workspace, where " +
                  "a command can delete it; move it with [checkpoint] store or ENVHOST_STATE_DIR");
    std::string& pattern = settings.own_folders.emplace_back("/");
    for (const char c : settings.store->substr(prefix.size())) {
      pattern.append(std::string_view{"*?[\\ "}.find(c) != std::string::npos ? 1 : 0, '\\') += c;
    }
  }
  if (settings.max_file_size.bytes > max_snapshot_file) {
    throw Error{Code::invalid_argument, "max_file_size can be at most 1 TiB"};
  }
  return settings;
}

}  // namespace envhost::checkpoint
