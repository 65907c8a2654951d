// Hears signals on a thread of its own, where a handler may do anything.
#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace envhost::host::cli {

class SignalWatch {
 public:
  // A signal that is ignored now, as under nohup, stays ignored. `handler` must not throw.
  SignalWatch(const std::vector<int>& signals, std::function<void(int)> handler);
  ~SignalWatch();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::host::cli
