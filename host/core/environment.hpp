// An environment is one open chain of layers. Front ends make all their calls through it.
#pragma once

#include <envhost/plugin.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "host/core/pipeline.hpp"

namespace envhost::host {

struct CallOutcome {
  std::string_view operation;
  std::optional<Code> failure;
  Clock::duration duration;
};

enum class Depth : std::uint8_t { outermost, backend };

struct EnvironmentOptions {
  std::string id{};  // random if empty
  std::string session = "default";
  // Called with each event on the thread that emits it, even if the environment fails to open.
  std::function<void(const json::object&)> on_event{};
  // Called when a call of a known operation ends, on that call's thread.
  std::function<void(const CallOutcome&)> on_call{};
  std::size_t most_events = 4096;
  // If set, the environment is lasting (see abi.h), and its plugins keep their state here.
  std::filesystem::path lasting_state_dir{};
};

// What a front end asks for. Its streams and descriptor are borrowed until the call returns.
struct Request {
  std::string_view operation;
  json::object arguments{};
  Context context{};  // executionId and user in the arguments end up here
  Source* input = nullptr;
  Sink* output = nullptr;
  int cancel_fd = -1;
};

class Environment {
 public:
  // Opens the layers. This is quick, since a backend starts only on prepare() or the first call.
  explicit Environment(const Pipeline& pipeline, const EnvironmentOptions& options = {});
  // Closes with Closing::destroy unless close() came first.
  ~Environment();

  // The operations that front ends offer, in a stable order. The list has the host's wait_events
  // but no internal operation. Input schemas include executionId and, where it applies, user.
  [[nodiscard]] const std::vector<Description>& operations() const;
  [[nodiscard]] const Description* find(std::string_view operation) const;
  [[nodiscard]] const Traits& traits() const;

  // Validates the request and runs it on this thread. Throws Error. Safe from many threads.
  Result call(Request request);

  // For the host's own work: nothing is checked, and internal operations are allowed.
  Result call_directly(Call call, Depth depth);

  // Lets the layers begin their slow work. Blocks, so run it on a spare thread. Never throws.
  void prepare(int cancel_fd = -1);

  // No call may be in flight.
  void close(Closing how);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::host
