// All of a server's environments. It knows no protocol.
#pragma once

#include <thread>

#include "server/fleet/contents.hpp"
#include "server/fleet/descriptor_budget.hpp"
#include "server/fleet/warm_pool.hpp"
#include "threads/fan_out.hpp"

namespace envhost::host::service {

struct Order {
  const Offer& offer;
  std::int64_t count = 1;
  std::optional<std::string> forked_from{};
  // Asked for once there is room. By default, the pipeline's workspace if one is set.
  std::function<Contents()> contents{};
  // Laid over the backend's. Never what a client sent.
  json::object settings{};
  // Gives each new record its notes.
  std::function<json::object()> notes{};
  int cancel_fd = -1;
};

// Safe from many threads.
class Fleet {
 public:
  // Brings back the environments of the last server. The arguments must outlive it.
  Fleet(const Settings& settings, const Catalogue& catalogue, const ServerFolder& folder,
        DescriptorBudget& budget, std::string default_session);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  // Detaches them all, and destroys the spare ones.
  ~Fleet();

  // Makes and starts all of them, or none. Those that can come from the warm pool do.
  std::vector<Served> create(const Order& order);
  // Throws not_found. The default environment is there as soon as it is asked for.
  Served at(std::string_view id);
  // Null if there is none.
  [[nodiscard]] Served find(std::string_view id) const;
  void remove(std::string_view id);
  // False if it is gone already.
  bool remove(const Served& served);
  // Oldest first.
  [[nodiscard]] std::vector<Served> all() const;
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::vector<Metrics::Pool> pool_figures() const;

  [[nodiscard]] const Catalogue& catalogue() const { return catalogue_; }
  [[nodiscard]] const ServerFolder& folder() const { return folder_; }
  EventLog& events() { return events_; }
  Metrics& metrics() { return metrics_; }

 private:
  Served adopt(Record record, std::optional<EnvironmentFolder> folder,
               Standing standing = Standing::claimed);
  void check_room(const Offer& offer, std::int64_t count, bool is_default) const;
  std::vector<Served> take_warm(const Order& order, std::optional<Contents>& contents);
  void reserve(const Order& order, std::vector<Served>& fresh);
  void lay_out(std::span<const Served> fresh, const Contents& contents, int cancel_fd) const;
  void fill(const std::vector<Served>& fresh, std::size_t warm, const Contents& contents,
            int cancel_fd);
  Served make_spare(const Offer& offer, int cancel_fd);
  std::optional<Error> discard(const Served& served);
  std::vector<Served> recall();
  void keep_house(const std::vector<Served>& unfinished);

  const Settings& settings_;
  const Catalogue& catalogue_;
  const ServerFolder& folder_;
  DescriptorBudget& budget_;
  EventLog events_;
  Metrics metrics_;
  Commons commons_;

  mutable std::mutex mutex_;
  std::map<std::string, Served, std::less<>> listed_;
  // These also count what is being made or deleted.
  std::map<const Offer*, std::int64_t> sizes_;
  std::atomic<std::int64_t> size_ = 0;  // without the default environment and the spare ones
  bool has_default_ = false;
  std::condition_variable default_ended_;

  WarmPool::Supply supply_;
  std::map<const Offer*, WarmPool> pools_;

  Flag closing_;
  std::thread housekeeper_;
};

}  // namespace envhost::host::service
