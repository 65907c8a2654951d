// A pipeline's open plugins, called layers. They open innermost first and close outermost first.
//
// A plugin never calls the next one directly: the host puts a thin layer of its own in front of
// each. That layer answers `describe` from a cache, and sets ENVHOST_CALL_MUTATES from the plugin's
// own description, so that a middleware need not trust the flags of its caller. If a backend can
// run commands but does not declare itself complete, the `derive` plugin is inserted above it to
// supply the missing operations.
#pragma once

#include <memory>

#include "host/core/environment.hpp"
#include "host/core/event_log.hpp"

namespace envhost::host {

// What every layer of one environment is told when it opens.
struct LayerSetup {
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

class OpenLayer;

class Chain {
 public:
  Chain();
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain();

  // Returns the outermost layer's description. Emits `initializing`, and `error` before it throws.
  Describe::Result open(const Pipeline& pipeline, const LayerSetup& setup, EventLog& events);
  // The same as JSON, while it is open.
  [[nodiscard]] const std::string& description() const;
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Result call(const Call& call, Depth depth = Depth::outermost) const;
  void close(Closing how);

 private:
  std::vector<std::unique_ptr<OpenLayer>> layers_;  // innermost first
  const OpenLayer* backend_ = nullptr;              // or the derive layer above it
};

}  // namespace envhost::host
