// The environments that were made through E2B's API, and what that API adds to them.
#pragma once

#include "server/fleet/fleet.hpp"

namespace envhost::server::e2b {

inline constexpr std::int64_t default_timeout_seconds = 300;

// A sandbox's own data, which is kept in its environment's record.
struct Notes {
  static constexpr std::string_view key = "e2b";

  std::string template_id;
  std::string access_token;
  std::int64_t end_ms = 0;  // since 1970
  StringMap metadata;
  StringMap env;
  bool auto_pause = false;
  bool pause_keeps_memory = true;
  bool auto_resume = false;
  bool has_internet = true;

  void fields(auto& field) {
    field.required("template", template_id);
    field.required("accessToken", access_token);
    field.required("endMs", end_ms);
    field.optional("metadata", metadata);
    field.optional("env", env);
    field.optional("autoPause", auto_pause);
    field.optional("pauseKeepsMemory", pause_keeps_memory);
    field.optional("autoResume", auto_resume);
    field.optional("hasInternet", has_internet);
  }
};

// What E2B's API tracks about a process, beyond what the environment knows.
struct Process {
  std::string id;
  std::int64_t pid = 0;
  json::object config;
  std::optional<std::string> tag;
  bool has_terminal = false;
  // How far any client has been sent stdout and stderr.
  std::array<std::atomic<std::int64_t>, 2> sent{};
  std::atomic<int> signalled_with = 0;
  std::mutex input_mutex;  // keeps each input in one piece
};

struct Watch {
  std::string id;
  std::string folder;
  bool includes_entries = false;
};

// Safe from many threads.
class Sandbox {
 public:
  Sandbox(Served served, Notes notes) : served_{std::move(served)}, notes_{std::move(notes)} {}

  [[nodiscard]] const std::string& id() const { return served_->id(); }
  [[nodiscard]] const Served& served() const { return served_; }
  [[nodiscard]] bool is_paused() const { return served_->is_stopped(); }
  [[nodiscard]] Notes notes() const;

  void set_expiry(std::int64_t seconds, bool may_shorten);
  // Both return false if nothing changed. Resuming never shortens the timeout.
  bool pause(bool keeps_memory);
  bool resume(std::int64_t seconds);
  // When the sandbox expires; empty while it is paused. If it expired while paused and another
  // route has started it again, it gets the default timeout.
  std::optional<std::int64_t> end_ms();
  // Pauses or removes the sandbox, if its time is up.
  void expire(Fleet& fleet);

  // Keeps a request from seeing a folder that root has made and not yet given to the user.
  std::mutex folders_mutex;
  // Guards `processes` and `watches`, which are not kept across a restart.
  std::mutex tables_mutex;
  std::map<std::int64_t, std::shared_ptr<Process>> processes;  // by pid
  std::map<std::string, Watch> watches;

 private:
  Served served_;
  std::recursive_mutex lifecycle_mutex_;
  mutable std::mutex mutex_;
  Notes notes_;
  std::atomic<bool> was_paused_ = false;
};

using SandboxRef = std::shared_ptr<Sandbox>;

Error no_such_sandbox(std::string_view id);

// Finds the sandboxes in a fleet, and ends them when their time is up. Safe from many threads.
class Sandboxes {
 public:
  explicit Sandboxes(Fleet& fleet);
  Sandboxes(const Sandboxes&) = delete;
  Sandboxes& operator=(const Sandboxes&) = delete;
  ~Sandboxes();

  // Null if there is none.
  SandboxRef find(std::string_view id);
  // Throws not_found.
  SandboxRef at(std::string_view id);
  // Oldest first.
  std::vector<SandboxRef> all();

  // Call when a sandbox may now end sooner than any did before.
  void wake_reaper() const { changed_.raise(); }

 private:
  SandboxRef sandbox_of(const Served& served);
  void reap();

  Fleet& fleet_;
  std::mutex mutex_;
  std::map<std::string, SandboxRef, std::less<>> known_;
  Flag changed_;
  std::atomic<bool> is_closing_ = false;
  std::thread reaper_;
};

}  // namespace envhost::server::e2b
