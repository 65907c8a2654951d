// A pipeline's layers, opened innermost first and closed outermost first.
#pragma once

#include <memory>

#include "host/core/environment.hpp"
#include "host/core/open_layer.hpp"

namespace envhost::host {

class Chain {
 public:
  Chain() = default;
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain() { close(Closing::destroy); }

  // Returns the outermost layer's description. Emits `initializing`, and `error` before it throws.
  Describe::Result open(const Pipeline& pipeline, const LayerPlace& place, EventLog& events);
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Result call(const Call& call, Depth depth = Depth::outermost) const;
  void close(Closing how);

 private:
  std::vector<std::unique_ptr<OpenLayer>> layers_;  // innermost first
  const OpenLayer* backend_ = nullptr;              // with what is derived from it
};

}  // namespace envhost::host
