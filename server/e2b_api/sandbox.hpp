// An environment that was made through E2B's API, and what that API adds to it.
#pragma once

#include "server/fleet/fleet.hpp"

namespace envhost::host::e2b {

inline constexpr std::int64_t usual_life_seconds = 300;

std::int64_t now_ms();

// Kept in the environment's record.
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

// What E2B's clients know a process by, beside what the environment knows.
struct Process {
  std::string id;
  std::int64_t pid = 0;
  json::object config;
  std::optional<std::string> tag;
  bool has_terminal = false;
  // How far any client has been sent stdout and stderr.
  std::array<std::atomic<std::int64_t>, 2> sent{};
  std::atomic<int> signalled_with = 0;
  std::mutex typing;  // keeps each input in one piece
};

struct Watch {
  std::string id;
  std::string folder;
  bool includes_entries = false;
};

// Safe from many threads.
class Sandbox {
 public:
  Sandbox(service::Served served, Notes notes)
      : served_{std::move(served)}, notes_{std::move(notes)} {}

  [[nodiscard]] const std::string& id() const { return served_->id(); }
  [[nodiscard]] const service::Served& served() const { return served_; }
  [[nodiscard]] bool is_paused() const { return served_->is_stopped(); }
  [[nodiscard]] Notes notes() const;

  void set_life(std::int64_t seconds, bool may_shorten);
  // These two are false if it was so already. Resuming never shortens its life.
  bool pause(bool keeps_memory);
  bool resume(std::int64_t seconds);
  // When its time is up. Empty while it is paused. If it ran out meanwhile, and another route has
  // started it again, it gets the usual life.
  std::optional<std::int64_t> end_ms();
  // Pauses or removes it, if its time is up.
  void expire(service::Fleet& fleet);

  // For `processes` and `watches`, which are not kept across a restart.
  std::mutex tables;
  std::map<std::int64_t, std::shared_ptr<Process>> processes;  // by pid
  std::map<std::string, Watch> watches;

 private:
  service::Served served_;
  std::recursive_mutex life_;
  mutable std::mutex mutex_;
  Notes notes_;
  std::atomic<bool> was_paused_ = false;
};

}  // namespace envhost::host::e2b
