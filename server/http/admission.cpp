#include "server/http/admission.hpp"

namespace envhost::host::http {
namespace {

constexpr std::int64_t most_held_bytes = 1024 * limits::mib;
// A small body is always taken, so that large ones cannot shut everyone out.
constexpr std::int64_t small_bytes = 64 * limits::kib;

}  // namespace

void Admission::admit_call(const std::atomic<std::int64_t>& connections,
                           const std::function<bool()>& has_given_up) {
  std::unique_lock lock{mutex_};
  if (running_ + waiting_ >= max_calls_) {
    throw Error{Code::busy, std::to_string(max_calls_) + " calls are in flight; try again " +
                                "shortly, or raise [server] max_calls"};
  }
  const auto fits = [&] {
    return running_ == 0 || budget_.has_room_for(running_ + 1, connections);
  };
  // A newcomer queues behind those that wait.
  for (bool is_next = waiting_ == 0; !is_next || !fits(); is_next = true) {
    ++waiting_;
    call_ended_.wait_for(lock, std::chrono::milliseconds{250});
    --waiting_;
    if (has_given_up()) {
      call_ended_.notify_one();
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  ++running_;
  if (waiting_ > 0 && fits()) {
    call_ended_.notify_one();
  }
}

void Admission::release_call() {
  const std::scoped_lock lock{mutex_};
  --running_;
  call_ended_.notify_one();
}

std::int64_t Admission::calls() const {
  const std::scoped_lock lock{mutex_};
  return running_ + waiting_;
}

void Admission::hold_bytes(std::int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (bytes > small_bytes && bytes_ + bytes > most_held_bytes) {
    throw Error{Code::busy,
                "the bodies of the requests in flight take 1 GiB; try again shortly, or send large "
                "contents as a stream"};
  }
  bytes_ += bytes;
}

void Admission::release_bytes(std::int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  bytes_ -= bytes;
}

}  // namespace envhost::host::http
