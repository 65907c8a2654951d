#include "stream/exec_transport.hpp"

#include "link/run_program.hpp"
#include "text/random_id.hpp"
#include "threads/backoff.hpp"
#include "wire/polling.hpp"

namespace envhost::kubernetes {
namespace {

using wire::poll_if;

constexpr std::size_t max_queued_bytes = 512 * limits::kib;
constexpr std::size_t max_stderr_bytes = 4 * limits::kib;
constexpr int max_silent_pings = 3;
constexpr std::int64_t ping_ms = 20'000;

}  // namespace

ExecTransport::ExecTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest,
                             std::pair<Fd, Fd> ends)
    : cluster_{std::move(cluster)},
      guest_{std::move(guest)},
      relay_id_{random_id(24)},
      near_end_{std::move(ends.first)},
      far_end_{std::move(ends.second)} {}

ExecTransport::ExecTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest,
                             std::function<bool(int)> is_lost, int cancel_fd)
    : ExecTransport{std::move(cluster), std::move(guest), socket_pair()} {
  is_lost_ = std::move(is_lost);
  set_nonblocking(far_end_.get());
  thread_ = std::jthread{[this](std::unique_ptr<Exec> exec) { run(std::move(exec)); },
                         cluster_->exec(guest_.target,
                                        {guest_.program, "relay", guest_.name,
                                         std::to_string(guest_.orphan_seconds), relay_id_},
                                        cancel_fd)};
}

std::optional<std::size_t> ExecTransport::read(std::span<char> buffer) {
  const std::optional<std::size_t> count = near_end_.read(buffer);
  if (const std::lock_guard lock{mutex_}; count == 0 && failure_) {
    throw Error{Code::unavailable, *failure_};
  }
  return count;
}

void ExecTransport::shut_down() {
  closed_.raise();
  near_end_.shut_down();
}

void ExecTransport::run(std::unique_ptr<Exec> exec) {
  try {
    while (const std::optional<Exec::Outcome> outcome = pump(*exec)) {
      exec.reset();
      if (!give_up_at_) {
        throw Error{Code::unavailable, "the guest did not start in the pod: " + outcome->message};
      }
      if (outcome->exit_code == wire::exit_no_relay) {
        break;
      }
      exec = resume(outcome->message);
    }
  } catch (const std::exception& error) {
    const std::lock_guard lock{mutex_};
    failure_ = error.what();
  }
  ::shutdown(far_end_.get(), SHUT_RDWR);
}

std::optional<Exec::Outcome> ExecTransport::pump(Exec& exec) {
  stream_.begin_carrier();
  std::string received;
  std::string stderr_text;
  Clock::time_point next_ping = Clock::now() + std::chrono::milliseconds{ping_ms};
  int silent_pings = 0;
  for (bool is_closed = false;;) {
    while (exec.queued_bytes() < max_queued_bytes && !stream_.output().empty()) {
      exec.send(stream_.output());
      stream_.mark_sent(stream_.output().size());
    }
    // A host that takes no bytes holds up the guest, whose silence then means nothing.
    const bool has_room = for_host_.size() < wire::stream_window;
    if (has_room) {
      exec.advance(received, stderr_text);
    }
    if (is_closed) {
      return {};
    }
    if (!received.empty() || !has_room) {
      for_host_ += stream_.receive(received);
      received.clear();
      silent_pings = 0;
      give_up_at_ = Clock::time_point::max();
    }
    stderr_text.resize(std::min(stderr_text.size(), max_stderr_bytes));
    exchange_with_host(/*has_input=*/false);
    if (stream_.other_has_ended() && for_host_.empty()) {
      return {};
    }
    if (std::optional<Exec::Outcome> outcome = exec.outcome();
        outcome && !stream_.other_has_ended()) {
      outcome->message += link::last_lines(stderr_text);
      return outcome;
    }

    const bool polls_exec = for_host_.size() < wire::stream_window && !exec.outcome();
    const bool can_send =
        polls_exec && exec.queued_bytes() < max_queued_bytes && !stream_.output().empty();
    std::array fds{poll_if(stream_.has_room(), far_end_.get(), POLLIN),
                   poll_if(true, closed_.fd(), POLLIN),
                   poll_if(!for_host_.empty(), far_end_.get(), POLLOUT),
                   polls_exec ? exec.poll_request() : poll_if(false, -1, 0)};
    poll_until(fds, can_send     ? Clock::now()
                    : polls_exec ? std::min(next_ping, exec.next_due())
                                 : next_ping);
    exchange_with_host(fds[0].revents != 0);
    if (fds[1].revents != 0) {
      is_closed = true;
      stream_.end();  // otherwise the relay would wait for this host to come back
    }
    if (Clock::now() >= next_ping) {
      next_ping = Clock::now() + std::chrono::milliseconds{ping_ms};
      stream_.ping();
      stream_.shrink();
      received.shrink_to_fit();
      for_host_.shrink_to_fit();
      if (++silent_pings > max_silent_pings) {
        return Exec::Outcome{.message = "nothing came from the pod for a minute"};
      }
    }
  }
}

void ExecTransport::exchange_with_host(bool has_input) {
  if (has_input) {
    std::array<char, 64 * limits::kib> buffer;
    stream_.write(wire::read_ready(far_end_.get(), buffer).value_or(""));
  }
  if (!for_host_.empty()) {
    const ssize_t count = ::send(far_end_.get(), for_host_.data(), for_host_.size(), MSG_NOSIGNAL);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) {
      for_host_.erase(
          0, static_cast<std::size_t>(count));  // a count of -1 drops all: the host has closed
    }
  }
}

// Every failure is retried, since an API server that has just started refuses much that it will
// soon allow.
std::unique_ptr<Exec> ExecTransport::resume(const std::string& cause) {
  const bool has_just_worked = give_up_at_ == Clock::time_point::max();
  give_up_at_ = std::min(give_up_at_, after_ms(longest_outage_ms));
  std::string reason = cause;
  Backoff backoff{give_up_at_, {.first_ms = has_just_worked ? 10 : 125, .longest_ms = 1500}};
  while (backoff.wait(closed_.fd())) {
    try {
      if (is_lost_(closed_.fd())) {
        break;
      }
      return cluster_->exec(guest_.target, {guest_.program, "resume", relay_id_}, closed_.fd());
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  throw Error{Code::unavailable,
              "the stream to the pod " + guest_.target.pod + " was lost: " + reason};
}

}  // namespace envhost::kubernetes
