// The workspace as this plugin reaches it: only through batch calls to the next layer.
#pragma once

#include <envhost/operations/snapshots.hpp>
#include <envhost/plugin.hpp>

#include "wire/own_call.hpp"

namespace envhost::checkpoint {

class RemoteWorkspace {
 public:
  RemoteWorkspace(const envhost_layer& next, const Call& cause) : next_{next}, cause_{cause} {
    // A checkpoint is the same whoever's call it precedes.
    context_ = cause.context.object();
    context_.erase("user");
    context_[wire::own_call_key] = true;
  }

  [[nodiscard]] const Call& cause() const { return cause_; }

  // Safe from several threads.
  template <class Operation>
  typename Operation::Result call(Operation request, Source* input = nullptr,
                                  Sink* output = nullptr) const {
    const Result result = call_layer(next_, {.operation = Operation::about.name,
                                             .arguments = to_object(request),
                                             .context = context_,
                                             .input = input,
                                             .output = output,
                                             .cancel_fd = cause_.cancel_fd});
    return from_object<typename Operation::Result>(result.object());
  }

 private:
  const envhost_layer& next_;
  const Call& cause_;
  json::object context_;
};

}  // namespace envhost::checkpoint
