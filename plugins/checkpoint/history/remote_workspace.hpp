// The workspace as this plugin reaches it: through batch calls to the next layer.
#pragma once

#include <envhost/operations/snapshots.hpp>
#include <envhost/plugin.hpp>
#include <envhost/streams.hpp>

#include "wire/own_call.hpp"

namespace envhost::checkpoint {

// Safe from several threads, but for report().
class RemoteWorkspace {
 public:
  RemoteWorkspace(const envhost_layer& next, const Call& cause)
      : next_{&next}, cause_{&cause}, cancel_fd_{cause.cancel_fd} {}

  // For work that must run to its end even if the caller has gone.
  [[nodiscard]] RemoteWorkspace uncancellable() const {
    RemoteWorkspace copy = *this;
    copy.cancel_fd_ = -1;
    return copy;
  }

  [[nodiscard]] const Call& cause() const { return *cause_; }
  void throw_if_cancelled() const { Call{.cancel_fd = cancel_fd_}.throw_if_cancelled(); }

  void report(const Progress& progress) const {
    try {
      cause_->report(progress);
    } catch (const Error&) {
      throw_if_cancelled();
    }
  }

  template <class Operation>
  typename Operation::Result call(Operation request, Source* input = nullptr,
                                  Sink* output = nullptr) const {
    // A checkpoint is the same whoever's call it precedes.
    json::object context = context_;
    context.erase("user");
    context[wire::own_call_key] = true;
    const Result result = call_layer(*next_, {.operation = Operation::about.name,
                                              .arguments = to_object(request),
                                              .context = std::move(context),
                                              .input = input,
                                              .output = output,
                                              .cancel_fd = cancel_fd_});
    return from_object<typename Operation::Result>(result.object());
  }

  // The processes that are writing to those files, by the files' paths.
  [[nodiscard]] std::map<std::string, FindWriters::Writer> writers_of(
      const std::vector<std::string>& paths, FindWriters request = {}) const {
    std::map<std::string, FindWriters::Writer> writers;
    if (!paths.empty()) {
      std::string records;
      for (const std::string& path : paths) {
        encode({path}, records);
      }
      BytesSource source{records};
      for (FindWriters::Writer& writer : call(request, &source).writers) {
        writers[paths.at(writer.file)] = std::move(writer);
      }
    }
    return writers;
  }

 private:
  const envhost_layer* next_;
  const Call* cause_;
  int cancel_fd_;
  json::object context_ = cause_->context.object();
};

}  // namespace envhost::checkpoint
