#include "server/fleet/fleet.hpp"

#include "lib/trees/trees.hpp"

namespace envhost::server {
namespace {

constexpr std::size_t most_events = 8192;
// Each run numbers its events from a multiple of this, so that no number is used twice.
constexpr std::int64_t events_per_run = 10'000'000'000;
constexpr std::int64_t idle_check_ms = 250;

void warn_of_failure(const std::string& attempt, const std::string& id) {
  log(LogLevel::warning, attempt + ": " + current_error().what(), {{"environment", id}});
}

// An environment whose pipeline is gone is never opened.
std::int64_t descriptors_for(const CatalogueEntry* entry) {
  return entry != nullptr ? entry->traits.descriptors : 0;
}

}  // namespace

Fleet::Fleet(const Settings& settings, const Catalogue& catalogue, const ServerFolder& folder,
             DescriptorBudget& budget, std::string default_session)
    : settings_{settings},
      catalogue_{&catalogue},
      folder_{folder},
      budget_{budget},
      events_{{}, most_events, folder.earlier_runs() % 900'000 * events_per_run},
      services_{events_, metrics_, std::move(default_session),
                static_cast<std::size_t>(settings.max_calls_per_environment),
                [this] { provider_.note_change(); }},
      provider_{.make = [this](const CatalogueEntry& entry,
                               int cancel_fd) { return make_spare(entry, cancel_fd); },
                .discard = [this](const Served& served) { discard(served); },
                .room = [this] { return settings_.max_environments - size_; }} {
  std::vector<Served> unfinished = recover();  // before the pools add folders
  remove_tree(scratch_);
  std::error_code full;  // a server must start on a full disk
  fs::create_directory(scratch_, full);
  open_pools();
  housekeeper_ =
      std::thread{[this, unfinished = std::move(unfinished)] { run_housekeeping(unfinished); }};
}

// The old pools end first, since their spares may hold the room or the ports that the new ones
// need.
void Fleet::open_pools() {
  std::unique_lock lock{pools_mutex_};
  Pools pools = std::exchange(pools_, {});
  lock.unlock();
  pools.clear();
  for (const auto& [name, entry] : catalogue().all()) {
    if (entry.warm > 0) {
      pools[&entry] = std::make_shared<WarmPool>(entry, provider_);
    }
  }
  lock.lock();
  pools_ = std::move(pools);
}

std::shared_ptr<WarmPool> Fleet::pool_of(const CatalogueEntry& entry) const {
  const std::scoped_lock lock{pools_mutex_};
  const auto found = pools_.find(&entry);
  return found != pools_.end() ? found->second : nullptr;
}

// One thread at a time calls it.
void Fleet::reload(std::unique_ptr<const Catalogue> catalogue) {
  catalogue_ = reloaded_.emplace_back(std::move(catalogue)).get();
  open_pools();
}

void Fleet::announce(const char* type, const ServedEnvironment& served, json::object fields) {
  fields["environmentId"] = served.id();
  if (const std::optional<std::string>& tenant = served.tenant()) {
    fields["tenant"] = *tenant;
  }
  events_.add(type, fields);
}

Fleet::~Fleet() {
  closing_.raise();
  pools_.clear();
  housekeeper_.join();
  for_each_in_parallel(all(), [](const Served& served) {
    served->end(served->folder() ? Closing::detach : Closing::destroy);
  });
}

// The caller holds the lock.
Served Fleet::adopt(Record record, std::optional<EnvironmentFolder> folder, Ownership ownership) {
  const CatalogueEntry* entry = catalogue().find(record.pipeline);
  // An environment that was made in a container must not continue under another backend.
  if (entry != nullptr && entry->pipeline.backend_name() != record.backend) {
    entry = nullptr;
  }
  size_ += folder && ownership != Ownership::spare ? 1 : 0;
  ++sizes_[record.pipeline];
  has_timeouts_ = has_timeouts_ || record.end_ms;
  budget_.add_for_environments(descriptors_for(entry));
  return std::make_shared<ServedEnvironment>(services_, entry, std::move(record), std::move(folder),
                                             ownership);
}

// Returns the environments that a crash left half made, half deleted or waiting in a pool.
std::vector<Served> Fleet::recover() {
  std::vector<Served> unfinished;
  const std::scoped_lock lock{mutex_};
  for (const EnvironmentFolder& folder : folder_.environments()) {
    try {
      if (std::optional<Record> record = folder.record()) {
        const Served served = adopt(std::move(*record), folder,
                                    folder.is_committed() ? Ownership::claimed : Ownership::spare);
        if (!served->is_spare()) {
          listed_.emplace(served->id(), served);
        } else {
          unfinished.push_back(served);
        }
      } else if (!fs::exists(folder.workspace())) {
        remove_tree(folder.path());
      }
    } catch (...) {
      warn_of_failure("left " + in_quotes(folder.path().native()) + " alone",
                      folder.path().filename());
    }
  }
  return unfinished;
}

void Fleet::run_housekeeping(const std::vector<Served>& unfinished) {
  std::vector<Served> earlier = all();
  for_each_in_parallel(unfinished, [this](const Served& served) { discard(served); });
  for_each_in_parallel(std::exchange(earlier, {}), [this](const Served& served) {
    try {
      if (!closing_.raised()) {
        const ServedEnvironment::Use use{served, [] {}};
        use->call_directly({.operation = EnvironmentStatus::about.name, .cancel_fd = closing_.fd()},
                           Depth::backend);
      }
    } catch (...) {
      warn_of_failure("cannot reattach", served->id());
    }
  });
  const std::chrono::milliseconds idle_timeout{settings_.idle_timeout.ms};
  const bool ends_idle = idle_timeout.count() > 0;
  while (!wait_for(closing_.fd(), POLLIN, after_ms(idle_check_ms))) {
    for (const Served& served : ends_idle || has_timeouts_ ? all() : std::vector<Served>{}) {
      try {
        if (served->catalogue_entry() == nullptr) {
          continue;
        }
        if (served->has_expired()) {
          log(LogLevel::info, "deleting an environment whose time is up",
              {{"environment", served->id()}});
          remove(served);
        } else if (ends_idle && served->retire_if_unused_since(Clock::now() - idle_timeout)) {
          log(LogLevel::info, "deleting an idle environment", {{"environment", served->id()}});
          remove(served);
        }
      } catch (...) {
        warn_of_failure("cannot delete", served->id());
      }
    }
  }
}

Served Fleet::at(std::string_view id) {
  std::unique_lock lock{mutex_};
  default_ended_.wait(lock,
                      [&] { return id != default_name || !has_default_ || listed_.contains(id); });
  if (const auto found = listed_.find(id); found != listed_.end()) {
    return found->second;
  }
  if (id != default_name) {
    throw no_such_environment(id);
  }
  const CatalogueEntry& entry = catalogue().at(default_name);
  check_room(entry, 1, /*is_default=*/true);
  has_default_ = true;
  return listed_[std::string{id}] = adopt(new_record(entry, std::string{id}), std::nullopt);
}

Served Fleet::at(std::string_view id, const Access& access) {
  const Served known = find(id);
  if (!access.reaches(id, known ? known->tenant() : std::nullopt)) {
    throw no_such_environment(id);
  }
  return known ? known : at(id);
}

Served Fleet::find(std::string_view id) const {
  const std::scoped_lock lock{mutex_};
  const auto found = listed_.find(id);
  return found != listed_.end() ? found->second : nullptr;
}

std::vector<Served> Fleet::all() const {
  std::multimap<std::string, Served> by_age;
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [id, served] : listed_) {
      by_age.emplace(served->summary().created, served);
    }
  }
  std::vector<Served> sorted;
  for (auto& [created, served] : by_age) {
    sorted.push_back(std::move(served));
  }
  return sorted;
}

std::vector<Metrics::Pool> Fleet::pool_stats() const {
  std::vector<Metrics::Pool> stats;
  const std::scoped_lock lock{pools_mutex_};
  stats.reserve(pools_.size());
  for (const auto& [entry, pool] : pools_) {
    stats.push_back(pool->stats());
  }
  return stats;
}

void Fleet::remove(std::string_view id) {
  const Served served = find(id);
  if (!(served && remove(served)) && id != default_name) {
    throw no_such_environment(id);
  }
}

bool Fleet::remove(const Served& served) {
  served->mark_for_deletion();
  {
    const std::scoped_lock lock{mutex_};
    if (std::erase_if(listed_, [&](const auto& entry) { return entry.second == served; }) == 0) {
      return false;
    }
  }
  const std::optional<Error> failure = discard(served);
  announce("environment_deleted", *served);
  if (failure) {
    throw Error{Code::internal, std::string{"the environment has ended, but "} + failure->what() +
                                    "; the next server tries again"};
  }
  return true;
}

std::optional<Error> Fleet::discard(const Served& served) {
  const std::optional<EnvironmentFolder>& folder = served->folder();
  std::optional<Error> failure;
  try {
    served->mark_for_deletion();
    served->end(Closing::destroy);
    if (folder) {
      remove_tree(folder->workspace());  // first, so that the record outlasts it
      remove_tree(folder->path());
    }
  } catch (...) {
    failure = current_error();
    warn_of_failure("cannot delete all of an environment", served->id());
  }
  const std::scoped_lock lock{mutex_};
  size_ -= folder && !served->is_spare() ? 1 : 0;
  --sizes_[served->summary().pipeline];
  budget_.add_for_environments(-descriptors_for(served->catalogue_entry()));
  provider_.note_change();
  if (!folder) {
    has_default_ = false;
    default_ended_.notify_all();
  }
  return failure;
}

}  // namespace envhost::server
