// One opened plugin, behind the thin layer through which the host and the plugin above call it.
#pragma once

#include <envhost/plugin.hpp>
#include <set>

#include "host/core/event_log.hpp"
#include "host/core/pipeline.hpp"

namespace envhost::host {

struct LayerPlace {
  std::string environment_id;
  std::string session;
  std::string workspace;
  std::filesystem::path workspace_state_dir;
  std::filesystem::path guest_dir;
  bool lasting = false;
  std::filesystem::path settings_file;
  std::filesystem::path state_root;
  std::string secret_variables;  // as JSON
};

class OpenLayer {
 public:
  // `events` and `next` must outlive it.
  OpenLayer(const Stage& stage, const LayerPlace& place, EventLog& events, const OpenLayer* next);
  OpenLayer(const OpenLayer&) = delete;
  OpenLayer& operator=(const OpenLayer&) = delete;

  // Sets ENVHOST_CALL_MUTATES on every call from the description, whatever the caller claimed.
  [[nodiscard]] const envhost_layer& entrance() const { return entrance_; }

  // Asks the plugin for its operations and traits. If it declares no traits, it has those of the
  // layer below. Call it once, before any other call.
  Describe::Result describe(const Traits& below);

  void close(Closing how);
  ~OpenLayer() { close(Closing::destroy); }

 private:
  static envhost_status enter(void* opaque, const envhost_call* call) noexcept;
  static void emit(void* opaque, envhost_bytes type, envhost_bytes fields) noexcept;
  static void write_log(void* opaque, std::uint32_t level, envhost_bytes message) noexcept;

  std::string name_;
  EventLog* events_;
  envhost_host host_{sizeof(envhost_host), this, emit, write_log};
  envhost_layer entrance_{sizeof(envhost_layer), this, enter, [](void*, std::uint32_t) {}};
  const envhost_layer* plugin_ = nullptr;
  std::string description_;
  std::set<std::string, std::less<>> harmless_;  // operations that leave the workspace alone
};

}  // namespace envhost::host
