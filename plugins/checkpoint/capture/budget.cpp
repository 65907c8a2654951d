#include "capture/budget.hpp"

#include <envhost/variable.hpp>

#include "paths/real_path.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_paths = 2'000'000;
constexpr std::int64_t most_held_bytes = 512 * limits::mib;

constexpr const char* ways_out =
    "list large folders in [checkpoint] exclude, choose a smaller --workspace, or take "
    "\"checkpoint\" out of the pipeline";

}  // namespace

void check_workspace(const std::filesystem::path& workspace, const Settings& settings) {
  const std::string home = real_path(variable("HOME").value_or("/"));
  // A backend with no workspace setting gives an empty path, which names no folder here.
  if (!settings.allow_home && !workspace.empty() && lies_in(home, workspace.native())) {
    throw Error{Code::permission_denied,
                "the workspace " + in_quotes(workspace.native()) +
                    (home == workspace ? " is" : " holds") +
                    " your home folder, and an undo there could take back any program's work; "
                    "choose a project's folder with --workspace, set [checkpoint] allow_home = "
                    "true, or take \"checkpoint\" out of the pipeline"};
  }
}

Room Room::in(Transaction& store, const Settings& settings) {
  constexpr std::int64_t for_trees_and_log = 192 * limits::kib;
  const std::int64_t free = store.free_space();
  // What the last clean-up could not free is the present state, which stays.
  const std::int64_t cap = settings.max_store_size.bytes;
  const std::int64_t kept = store.state().kept_bytes;
  const std::int64_t under_cap = kept > cap / 4 * 3 ? std::max(cap - kept, cap / 100) : cap;
  return {std::min(under_cap, (free - for_trees_and_log) / 2), free - for_trees_and_log};
}

void PathBudget::count(const TreeRecord& record) {
  check_paths(++paths_);
  held_bytes_ += std::ssize(record.path) + std::ssize(record.content);
  if (held_bytes_ > most_held_bytes) {
    throw Error{Code::too_large,
                std::string{"the workspace's paths take over 512 MiB; "} + ways_out};
  }
}

void PathBudget::check_paths(std::size_t count) {
  if (count > most_paths) {
    throw Error{Code::too_large,
                std::string{"the workspace has over 2,000,000 files and folders; "} + ways_out};
  }
}

}  // namespace envhost::checkpoint
