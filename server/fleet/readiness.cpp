#include "server/fleet/readiness.hpp"

#include <envhost/operations/processes.hpp>
#include <future>
#include <thread>

namespace envhost::host::service {
namespace {

constexpr std::chrono::seconds patience{2};

void call_if_supported(Environment& environment, std::string_view operation, Depth depth,
                       int cancel_fd) {
  try {
    environment.call_directly({.operation = operation, .cancel_fd = cancel_fd}, depth);
  } catch (const Error& error) {
    if (error.code() != Code::unsupported) {
      throw;
    }
  }
}

// Beneath the middleware, so that it is in no audit log and no history.
void ping(const Served& served, int cancel_fd) {
  // The call would start a dead one again.
  if (!served->was_ever_lost()) {
    const ServedEnvironment::Use use{served, [] {}};
    call_if_supported(*use, ListProcesses::about.name, Depth::backend, cancel_fd);
  }
  if (served->was_ever_lost()) {
    throw Error{Code::unavailable, "the environment ended before its first use: " +
                                       served->summary().message.value_or("it was disconnected")};
  }
}

}  // namespace

void start_backend(Environment& environment, int cancel_fd) {
  if (environment.find(EnvironmentStatus::about.name) == nullptr) {
    return;
  }
  const Result result = environment.call_directly(
      {.operation = EnvironmentStatus::about.name, .cancel_fd = cancel_fd}, Depth::backend);
  if (const auto state = from_object<StatusEvent>(result.object()); state.status == Status::error) {
    throw Error{Code::unavailable, "the environment did not start: " + state.message.value_or("")};
  }
}

void warm_up(const Served& served, int cancel_fd) {
  {
    const ServedEnvironment::Use use{served, [] {}};
    start_backend(*use, cancel_fd);
    call_if_supported(*use, Prepare::about.name, Depth::outermost, cancel_fd);
  }
  ping(served, cancel_fd);
}

// On a thread of its own, since even a cancelled call waits long for a silent guest. Ending the
// environment waits for that call.
void require_answer(const Served& served) {
  const auto given_up = std::make_shared<Flag>();
  std::packaged_task<void()> question{[served, given_up] { ping(served, given_up->fd()); }};
  std::future<void> answer = question.get_future();
  std::thread{std::move(question)}.detach();
  if (answer.wait_for(patience) == std::future_status::timeout) {
    given_up->raise();
    throw Error{Code::cancelled, "the environment does not answer"};
  }
  answer.get();
}

}  // namespace envhost::host::service
