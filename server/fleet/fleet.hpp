// All of a server's environments, independent of any protocol. They must survive a crash, so each
// has a folder with a record, which is committed last in a creation and uncommitted first in a
// deletion. The next server reattaches the committed environments and destroys the others. A
// creation reserves its room under the lock, and does the slow work outside it.
#pragma once

#include <thread>

#include "server/fleet/access.hpp"
#include "server/fleet/contents.hpp"
#include "server/fleet/descriptor_budget.hpp"
#include "server/fleet/warm_pool.hpp"
#include "threads/fan_out.hpp"

namespace envhost::server {

struct CreateRequest {
  const CatalogueEntry& entry;
  std::int64_t count = 1;
  // What each new record starts as. Its `settings` and `resolved` override the backend's, so they
  // must never come from a client.
  Record model{};
  // Called once there is room. The default is the pipeline's workspace, if one is set.
  std::function<Contents()> contents{};
  // Arguments for set_network_rules, which is called before a client can use the environment.
  json::object network{};
  // Gives each new record its notes.
  std::function<json::object()> notes{};
  std::vector<wire::Restart> restarts{};
  int cancel_fd = -1;
};

// What a fork on that pipeline takes over from its source's record.
Record model_for_fork(const ServedEnvironment::Use& source, const CatalogueEntry& destination);

// Safe from many threads.
class Fleet {
 public:
  // Recovers the environments of the last server. The arguments must outlive the fleet.
  Fleet(const Settings& settings, const Catalogue& catalogue, const ServerFolder& folder,
        DescriptorBudget& budget, std::string default_session);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  // Detaches from the created environments, and destroys the default and the spare ones.
  ~Fleet();

  // Makes and starts all of the environments or none. Uses the warm pool where it can.
  std::vector<Served> create(const CreateRequest& request);
  // Throws not_found. The default environment is made when it is first asked for.
  Served at(std::string_view id);
  // Throws not_found also for an environment that is not that bearer's to see.
  Served at(std::string_view id, const Access& access);
  // Null if there is none.
  [[nodiscard]] Served find(std::string_view id) const;
  void remove(std::string_view id);
  // Returns false if the environment is gone already.
  bool remove(const Served& served);
  // Oldest first.
  [[nodiscard]] std::vector<Served> all() const;
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::vector<Metrics::Pool> pool_stats() const;

  [[nodiscard]] const Catalogue& catalogue() const { return *catalogue_; }
  // New environments come from these pipelines. Those that exist keep their own.
  void reload(std::unique_ptr<const Catalogue> catalogue);
  // For what a fork keeps on disk while it is being made.
  [[nodiscard]] const fs::path& scratch() const { return scratch_; }
  [[nodiscard]] const ServerFolder& folder() const { return folder_; }
  host::EventLog& events() { return events_; }
  Metrics& metrics() { return metrics_; }

 private:
  static Record new_record(const CatalogueEntry& entry, std::string id, Record model = {});
  void open_pools();
  [[nodiscard]] std::shared_ptr<WarmPool> pool_of(const CatalogueEntry& entry) const;
  void start_programs(Environment& environment, const CreateRequest& request) const;
  void announce(const char* type, const ServedEnvironment& served, json::object fields = {});
  Served adopt(Record record, std::optional<EnvironmentFolder> folder,
               Ownership ownership = Ownership::claimed);
  void check_room(const CatalogueEntry& entry, std::int64_t count, bool is_default) const;
  std::vector<Served> take_warm(const CreateRequest& request, std::optional<Contents>& contents);
  void reserve(const CreateRequest& request, std::vector<Served>& fresh);
  void create_folders(std::span<const Served> fresh, const Contents& contents, int cancel_fd) const;
  void fill(const std::vector<Served>& fresh, std::size_t warm, const Contents& contents,
            const CreateRequest& request);
  Served make_spare(const CatalogueEntry& entry, int cancel_fd);
  std::optional<Error> discard(const Served& served);
  std::vector<Served> recover();
  void run_housekeeping(const std::vector<Served>& unfinished);

  const Settings& settings_;
  std::atomic<const Catalogue*> catalogue_;
  std::vector<std::unique_ptr<const Catalogue>> reloaded_;  // environments point into them
  const ServerFolder& folder_;
  fs::path scratch_ = folder_.path() / "scratch";
  DescriptorBudget& budget_;
  host::EventLog events_;
  Metrics metrics_;
  FleetServices services_;

  mutable std::mutex mutex_;
  std::map<std::string, Served, std::less<>> listed_;
  // Both counts include environments that are being made or deleted.
  std::map<std::string, std::int64_t> sizes_;  // by pipeline
  std::atomic<std::int64_t> size_ = 0;         // without the default environment and the spare ones
  std::atomic<bool> has_timeouts_ = false;
  bool has_default_ = false;
  std::condition_variable default_ended_;

  WarmPool::Provider provider_;
  using Pools = std::map<const CatalogueEntry*, std::shared_ptr<WarmPool>>;
  mutable std::mutex pools_mutex_;
  Pools pools_;

  Flag closing_;
  std::thread housekeeper_;
};

}  // namespace envhost::server
