#include "frontends/http/transport/admission.hpp"

#include <sys/resource.h>

#include "core/log.hpp"

namespace envhost::host::http {
namespace {

constexpr std::int64_t own_descriptors = 32;
// Its place in the guest's stream, and the files of a checkpoint.
constexpr std::int64_t descriptors_per_call = 10;
// Commands inherit the limit, and some of them close every descriptor up to it.
constexpr rlim_t most_wanted = 65536;
constexpr std::int64_t most_bytes = 1024 * limits::mib;
// A small body is always taken, so that large ones cannot shut everyone out.
constexpr std::int64_t small_bytes = 64 * limits::kib;

std::int64_t raise_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, most_wanted));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, max_json_integer / 100));
}

}  // namespace

Admission::Admission(service::Settings& settings) : max_calls_{settings.max_calls} {
  const std::int64_t limit = raise_open_files();
  descriptors_ = limit - own_descriptors;
  if (descriptors_ < 4 * descriptors_per_call) {
    throw Error{Code::unavailable, "a server needs more than " + std::to_string(limit) +
                                       " open files; raise the limit with ulimit -n"};
  }
  // What these two leave is for calls.
  const std::int64_t environments = descriptors_ * 55 / 100;
  const std::int64_t connections = descriptors_ * 30 / 100 / descriptors_per_connection;
  is_short_ = connections < settings.max_connections;
  if (is_short_ || environments < settings.max_environments) {
    settings.max_environments = std::min(settings.max_environments, environments);
    settings.max_connections = std::min(settings.max_connections, connections);
    log(LogLevel::warning, "the limit of " + std::to_string(limit) + " open files allows " +
                               std::to_string(settings.max_environments) + " environments and " +
                               std::to_string(settings.max_connections) +
                               " connections; raise it with ulimit -Hn or LimitNOFILE");
  }
}

void Admission::admit_call(const std::function<std::int64_t()>& held_elsewhere,
                           const std::function<bool()>& has_given_up) {
  std::unique_lock lock{mutex_};
  if (running_ + waiting_ >= max_calls_) {
    throw Error{Code::busy, std::to_string(max_calls_) + " calls are in flight; try again " +
                                "shortly, or raise [server] max_calls"};
  }
  const auto fits = [&] {
    return running_ == 0 ||
           (running_ + 1) * descriptors_per_call + held_elsewhere() <= descriptors_;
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
  if (bytes > small_bytes && bytes_ + bytes > most_bytes) {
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
