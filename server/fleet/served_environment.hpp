// An environment that many clients share. Its layers open at first use, and must not close under a
// running call. So each call holds a Use, and end() cancels all Uses and waits for them to go.
#pragma once

#include <condition_variable>
#include <envhost/operations/environment.hpp>
#include <list>

#include "host/core/event_log.hpp"
#include "server/fleet/catalogue.hpp"
#include "server/fleet/metrics.hpp"
#include "server/fleet/server_folder.hpp"

namespace envhost::server {

// What clients are told about an environment.
struct Summary {
  std::string id;
  std::string pipeline;
  std::string created;
  Status status = Status::initializing;
  std::optional<std::string> message;
  std::optional<std::string> forked_from;
  std::optional<std::string> image{};
  std::optional<StringMap> labels{};
  std::optional<std::string> tenant{};
  std::optional<std::string> expires{};

  void fields(auto& field) {
    field.required("id", id);
    field.required("pipeline", pipeline);
    field.required("created", created, "RFC 3339.");
    field.required("status", status, "Of its backend, as last seen.");
    field.optional("message", message, "Why it is disconnected or in error.");
    field.optional("forkedFrom", forked_from);
    field.optional("image", image, "If its client chose one.");
    field.optional("labels", labels);
    field.optional("tenant", tenant);
    field.optional("expires", expires, "When it is deleted.");
  }
};

// What all of a server's environments share. It outlives them.
struct FleetServices {
  host::EventLog& events;
  Metrics& metrics;
  std::string default_session;
  std::size_t max_calls;  // in each environment
  std::function<void()> on_spare_lost;
};

// A spare environment waits in a pool or was left by a crash. It has no client and sends no events.
enum class Ownership : std::uint8_t { claimed, spare };

Error no_such_environment(std::string_view id);
// Since 1970.
std::int64_t now_ms();

// Safe from many threads.
class ServedEnvironment {
 public:
  // `entry` is null if the settings no longer have the environment's pipeline. Only the default
  // environment has no folder.
  ServedEnvironment(const FleetServices& services, const CatalogueEntry* entry, Record record,
                    std::optional<EnvironmentFolder> folder, Ownership ownership);

  // Keeps the environment open. If it must end meanwhile, `cancel` is called, on any thread.
  class Use {
   public:
    Use(std::shared_ptr<ServedEnvironment> served, std::function<void()> cancel);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { leave(); }

    Environment* operator->() const { return environment_; }
    Environment& operator*() const { return *environment_; }
    [[nodiscard]] ServedEnvironment& served() const { return *served_; }

   private:
    void leave();

    std::shared_ptr<ServedEnvironment> served_;
    std::list<std::function<void()>>::iterator place_;
    Environment* environment_ = nullptr;
  };

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const CatalogueEntry* catalogue_entry() const { return entry_; }
  [[nodiscard]] const std::optional<EnvironmentFolder>& folder() const { return folder_; }
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] Record record() const;
  // Whether its backend's own settings take the network away.
  [[nodiscard]] bool is_made_offline() const;
  [[nodiscard]] bool is_stopped() const;
  [[nodiscard]] bool has_expired() const;
  // Only for an environment that is no spare.
  [[nodiscard]] const std::optional<std::string>& tenant() const { return tenant_; }
  // Changes the record, on disk too.
  void update_record(const std::function<void(Record&)>& change);

  [[nodiscard]] bool is_spare() const { return is_spare_; }
  // Whether the environment has been disconnected or in error, even if it came back.
  [[nodiscard]] bool was_ever_lost() const { return was_ever_lost_; }
  // Gives a spare environment to a client, as if it had just started. Writes nothing to disk.
  void claim(Record record);
  // Call it before the record is first written. Settings that it has already stay.
  void add_resolved(const json::object& settings);

  // If the environment has had no call since `time`, refuses all later calls and returns true.
  bool retire_if_unused_since(Clock::time_point time);
  // After this, no later server recovers the environment.
  void mark_for_deletion();
  // Cancels the running calls, waits for them, and closes the layers.
  void end(Closing how);

 private:
  Environment& open();
  void open_layers();
  void keep_offline(Environment& environment);
  void take_event(const json::object& event);
  void publish(std::string_view type, json::object fields);
  void take_outcome(const host::CallOutcome& outcome);

  const FleetServices& services_;
  const CatalogueEntry* entry_;
  std::string id_;
  std::optional<std::string> tenant_;
  std::optional<EnvironmentFolder> folder_;
  std::atomic<bool> is_spare_;
  std::atomic<bool> was_ever_lost_ = false;

  mutable std::mutex mutex_;
  Record record_;
  StatusEvent status_;
  std::list<std::function<void()>> uses_;
  std::condition_variable unused_;
  Clock::time_point last_use_ = Clock::now();
  bool retired_ = false;

  std::mutex record_mutex_;
  std::mutex open_mutex_;
  std::optional<Environment> environment_;  // last, since closing it uses the other members
};

using Served = std::shared_ptr<ServedEnvironment>;

}  // namespace envhost::server
