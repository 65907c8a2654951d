#include "server/e2b_api/snapshots.hpp"

#include <ranges>
#include <set>

#include "lib/trees/trees.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"

namespace envhost::server::e2b {
namespace {

constexpr const char* record_file = "snapshot.json";
constexpr std::size_t longest_name = 256;

std::string_view without_tag(std::string_view name) {
  constexpr std::string_view tag = ":default";
  return name.ends_with(tag) ? name.substr(0, name.size() - tag.size()) : name;
}

}  // namespace

Snapshots::Snapshots(fs::path folder, std::int64_t most) : folder_{std::move(folder)}, max_{most} {
  fs::create_directories(folder_);
  for (const fs::directory_entry& entry : fs::directory_iterator{folder_}) {
    try {
      if (const auto text = read_small_file(entry.path() / record_file)) {
        auto snapshot = from_object<Snapshot>(parse_object(*text));
        snapshot.id = entry.path().filename();
        kept_.push_back(std::make_shared<Snapshot>(std::move(snapshot)));
      } else {
        remove_tree(entry.path());  // a crash left it half made or half deleted
      }
    } catch (const std::exception& error) {
      log(LogLevel::warning,
          "left " + in_quotes(entry.path().native()) + " alone: " + error.what());
    }
  }
  std::ranges::sort(kept_, {}, &Snapshot::created);
}

SnapshotRef Snapshots::take(const Sandbox& sandbox, const ServedEnvironment::Use& use,
                            const std::optional<std::string>& name, int cancel_fd) {
  if (name && (without_tag(*name).empty() || name->size() > longest_name)) {
    throw Error{Code::invalid_argument, "a snapshot's name must have 1 to 256 bytes"};
  }
  if (const std::scoped_lock lock{mutex_}; std::ssize(kept_) >= max_) {
    throw Error{Code::busy, "this server has " + std::to_string(max_) +
                                " snapshots; delete some, or raise [server] max_environments"};
  }
  const CatalogueEntry& entry = *sandbox.served()->catalogue_entry();
  Snapshot snapshot{.id = "snapshot" + random_id(20),
                    .name = name ? std::optional<std::string>{without_tag(*name)} : std::nullopt,
                    .sandbox = sandbox.id(),
                    .pipeline = entry.name,
                    .backend = entry.pipeline.backend_name(),
                    .env = sandbox.notes().env,
                    .tenant = sandbox.served()->tenant(),
                    .resolved = model_for_fork(use, entry).resolved};
  const fs::path folder = folder_ / snapshot.id;
  fs::create_directory(folder);
  try {
    Contents::of(use, {entry, folder, {}, cancel_fd}).save_to(folder, cancel_fd);
    snapshot.created = timestamp(wall_time());
    write_whole_file(folder / record_file, to_text(to_object(snapshot)));
  } catch (...) {
    remove_tree(folder);
    throw;
  }
  const std::scoped_lock lock{mutex_};
  return kept_.emplace_back(std::make_shared<Snapshot>(std::move(snapshot)));
}

SnapshotRef Snapshots::find(std::string_view wanted,
                            const std::optional<std::string>& tenant) const {
  const std::scoped_lock lock{mutex_};
  const auto found = std::find_if(kept_.rbegin(), kept_.rend(), [&](const SnapshotRef& snapshot) {
    return (snapshot->id == without_tag(wanted) && (!tenant || tenant == snapshot->tenant)) ||
           (snapshot->name == without_tag(wanted) && tenant == snapshot->tenant);
  });
  return found != kept_.rend() ? *found : nullptr;
}

std::vector<Snapshot> Snapshots::all() const {
  const std::scoped_lock lock{mutex_};
  std::vector<Snapshot> snapshots;
  std::set<std::array<std::optional<std::string>, 2>> names;
  for (const SnapshotRef& kept : kept_ | std::views::reverse) {
    if (Snapshot& snapshot = snapshots.emplace_back(*kept);
        !names.insert({snapshot.tenant, snapshot.name}).second) {
      snapshot.name.reset();
    }
  }
  std::ranges::reverse(snapshots);
  return snapshots;
}

Contents Snapshots::contents_of(const Snapshot& snapshot) const {
  return Contents::load_from(folder_ / snapshot.id);
}

void Snapshots::remove(std::string_view wanted, const std::optional<std::string>& tenant) {
  const SnapshotRef snapshot = find(wanted, tenant);
  std::unique_lock lock{mutex_};
  if (std::ranges::count(kept_, snapshot) == 0) {
    throw Error{Code::not_found, "there is no snapshot " + in_quotes(wanted)};
  }
  if (snapshot.use_count() > 2) {
    throw Error{Code::invalid_argument, "a sandbox is just starting from it; try again shortly"};
  }
  fs::remove(folder_ / snapshot->id / record_file);
  std::erase(kept_, snapshot);
  lock.unlock();
  remove_tree(folder_ / snapshot->id);
}

}  // namespace envhost::server::e2b
