#include "history/budget.hpp"

#include <envhost/variable.hpp>

#include "paths/real_path.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t most_paths = 2'000'000;
constexpr std::int64_t most_held_bytes = 512 * limits::mib;

constexpr const char* ways_out =
    "list large folders in [checkpoint] exclude or in a .gitignore, choose a smaller --workspace, "
    "or "
    "take \"checkpoint\" out of the pipeline";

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

Error over_budget(const Settings& settings, const std::string& where_most_is) {
  return {Code::too_large,
          "the workspace takes more than the checkpoint store's " + settings.max_store_size.text() +
              (where_most_is.empty() ? "" : ", most of it in " + in_quotes(where_most_is)) +
              "; raise [checkpoint] max_store_size, " + ways_out};
}

void Budget::count(const TreeRecord& record) {
  check_paths(++paths_);
  held_bytes_ += std::ssize(record.path) + (record.content ? std::ssize(*record.content) : 0);
  if (held_bytes_ > most_held_bytes) {
    throw Error{Code::too_large,
                std::string{"the workspace's paths take over 512 MiB; "} + ways_out};
  }
  bytes_ += static_cast<std::int64_t>(record.size);
  bytes_by_top_name_[record.path.substr(0, record.path.find('/'))] +=
      static_cast<std::int64_t>(record.size);
  if (bytes_ > settings_.max_store_size.bytes) {
    const auto largest = std::ranges::max_element(bytes_by_top_name_, {},
                                                  [](const auto& entry) { return entry.second; });
    throw over_budget(settings_, largest->first);
  }
}

void Budget::check_paths(std::size_t count) {
  if (count > most_paths) {
    throw Error{Code::too_large,
                std::string{"the workspace has over 2,000,000 files and folders; "} + ways_out};
  }
}

}  // namespace envhost::checkpoint
