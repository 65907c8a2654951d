// An environment that many clients share: opened at first use, and ended only between calls.
#pragma once

#include <condition_variable>
#include <envhost/operations/environment.hpp>
#include <list>

#include "host/core/event_log.hpp"
#include "server/fleet/catalogue.hpp"
#include "server/fleet/metrics.hpp"
#include "server/fleet/server_folder.hpp"

namespace envhost::host::service {

// What clients are told of one.
struct Summary {
  std::string id;
  std::string pipeline;
  std::string created;
  Status status = Status::initializing;
  std::optional<std::string> message;
  std::optional<std::string> forked_from;

  void fields(auto& field) {
    field.required("id", id);
    field.required("pipeline", pipeline);
    field.required("created", created, "RFC 3339.");
    field.required("status", status, "Of its backend, as last seen.");
    field.optional("message", message, "Why it is disconnected or in error.");
    field.optional("forkedFrom", forked_from);
  }
};

// What all of a server's environments share. It outlives them.
struct Commons {
  EventLog& events;
  Metrics& metrics;
  std::string default_session;
  std::size_t max_calls;  // in each
  std::function<void()> on_spare_lost;
};

// A spare one is no client's: it waits in a pool, or a crash left it. It sends clients no events.
enum class Standing : std::uint8_t { claimed, spare };

Error no_such_environment(std::string_view id);

// Safe from many threads.
class ServedEnvironment {
 public:
  // `offer` is null if the settings no longer have its pipeline. Only the default environment has
  // no folder.
  ServedEnvironment(const Commons& commons, const Offer* offer, Record record,
                    std::optional<EnvironmentFolder> folder, Standing standing);

  // Keeps it open. If it is to end meanwhile, `cancel` is called, on any thread.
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
  [[nodiscard]] const Offer* offer() const { return offer_; }
  [[nodiscard]] const std::optional<EnvironmentFolder>& folder() const { return folder_; }
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] Record record() const;
  [[nodiscard]] bool is_stopped() const;
  // Changes the record, on disk too.
  void amend(const std::function<void(Record&)>& change);

  [[nodiscard]] bool is_spare() const { return is_spare_; }
  // Whether it has been disconnected or in error, even if it came back.
  [[nodiscard]] bool was_ever_lost() const { return was_ever_lost_; }
  // Makes a spare one a client's, as if it had just started. The record is not written.
  void claim(Record record);

  // If it has had no call since then, it takes no more.
  bool retire_if_unused_since(Clock::time_point time);
  // From here on, no later server brings it back.
  void condemn();
  // Cancels its calls, waits for them, and closes its layers.
  void end(Closing how);

 private:
  Environment& open();
  void open_layers();
  void take_event(const json::object& event);
  void publish(std::string_view type, json::object fields);
  void take_outcome(const CallOutcome& outcome);

  const Commons& commons_;
  const Offer* offer_;
  std::string id_;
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

  std::mutex amending_;
  std::mutex opening_;
  std::optional<Environment> environment_;  // last, since closing it reports to the others
};

using Served = std::shared_ptr<ServedEnvironment>;

}  // namespace envhost::host::service
