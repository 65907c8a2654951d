#include "stream/bridge_transport.hpp"

#include <envhost/random_id.hpp>

#include "link/run_program.hpp"
#include "wire/polling.hpp"

namespace envhost::kubernetes {
namespace {

using wire::wish;

constexpr std::size_t most_queued = 512 * limits::kib;
constexpr std::size_t longest_complaint = 4 * limits::kib;
constexpr int most_silent_beats = 3;
constexpr std::int64_t longest_pause_ms = 2000;

}  // namespace

BridgeTransport::BridgeTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest,
                                 std::pair<Fd, Fd> ends)
    : cluster_{std::move(cluster)},
      guest_{std::move(guest)},
      span_{random_id(24)},
      near_end_{std::move(ends.first)},
      far_end_{std::move(ends.second)} {}

BridgeTransport::BridgeTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest,
                                 std::function<bool(int)> is_lost, int cancel_fd)
    : BridgeTransport{std::move(cluster), std::move(guest), socket_pair()} {
  is_lost_ = std::move(is_lost);
  set_nonblocking(far_end_.get());
  thread_ = std::jthread{[this](std::unique_ptr<Exec> exec) { run(std::move(exec)); },
                         cluster_->exec(guest_.target,
                                        {guest_.program, "bridge", guest_.name,
                                         std::to_string(guest_.orphan_seconds), span_},
                                        cancel_fd)};
}

std::optional<std::size_t> BridgeTransport::read(std::span<char> buffer) {
  const std::optional<std::size_t> count = near_end_.read(buffer);
  if (const std::lock_guard lock{mutex_}; count == 0 && failure_) {
    throw Error{Code::unavailable, *failure_};
  }
  return count;
}

void BridgeTransport::shut_down() {
  closed_.raise();
  near_end_.shut_down();
}

void BridgeTransport::run(std::unique_ptr<Exec> exec) {
  try {
    while (const std::optional<Exec::Ending> ending = carry(*exec)) {
      exec.reset();
      if (!give_up_at_) {
        throw Error{Code::unavailable, "the guest did not start in the pod: " + ending->message};
      }
      if (ending->exit_code == wire::exit_no_bridge) {
        break;
      }
      exec = resume(ending->message);
    }
  } catch (const std::exception& error) {
    const std::lock_guard lock{mutex_};
    failure_ = error.what();
  }
  ::shutdown(far_end_.get(), SHUT_RDWR);
}

std::optional<Exec::Ending> BridgeTransport::carry(Exec& exec) {
  end_.begin_carrier();
  std::string heard;
  std::string complaints;
  Clock::time_point next_beat = Clock::now() + std::chrono::milliseconds{wire::bridge_beat_ms};
  int silent_beats = 0;
  for (bool is_closed = false;;) {
    while (exec.queued_bytes() < most_queued && !end_.output().empty()) {
      exec.send(end_.output());
      end_.sent(end_.output().size());
    }
    // A host that takes no bytes holds up the guest, whose silence then means nothing.
    const bool has_room = for_host_.size() < wire::bridge_window;
    if (has_room) {
      exec.advance(heard, complaints);
    }
    if (is_closed) {
      return {};
    }
    if (!heard.empty() || !has_room) {
      end_.receive(heard, for_host_);
      heard.clear();
      silent_beats = 0;
      give_up_at_ = Clock::time_point::max();
    }
    complaints.resize(std::min(complaints.size(), longest_complaint));
    exchange_with_host(/*has_input=*/false);
    if (end_.other_has_ended() && for_host_.empty()) {
      return {};
    }
    if (std::optional<Exec::Ending> ending = exec.ending(); ending && !end_.other_has_ended()) {
      ending->message += link::last_lines(complaints);
      return ending;
    }

    const bool polls_exec = for_host_.size() < wire::bridge_window && !exec.ending();
    const bool can_send = polls_exec && exec.queued_bytes() < most_queued && !end_.output().empty();
    std::array fds{wish(end_.has_room(), far_end_.get(), POLLIN), wish(true, closed_.fd(), POLLIN),
                   wish(!for_host_.empty(), far_end_.get(), POLLOUT),
                   polls_exec ? exec.wish() : wish(false, -1, 0)};
    poll_until(fds, can_send     ? Clock::now()
                    : polls_exec ? std::min(next_beat, exec.next_due())
                                 : next_beat);
    exchange_with_host(fds[0].revents != 0);
    if (fds[1].revents != 0) {
      is_closed = true;
      end_.end();  // or the bridge would wait for this host to come back
    }
    if (Clock::now() >= next_beat) {
      next_beat = Clock::now() + std::chrono::milliseconds{wire::bridge_beat_ms};
      end_.beat();
      heard.shrink_to_fit();
      for_host_.shrink_to_fit();
      if (++silent_beats > most_silent_beats) {
        return Exec::Ending{.message = "nothing came from the pod for a minute"};
      }
    }
  }
}

void BridgeTransport::exchange_with_host(bool has_input) {
  if (has_input) {
    std::array<char, 64 * limits::kib> buffer;
    end_.write(wire::read_ready(far_end_.get(), buffer).value_or(""));
  }
  if (!for_host_.empty()) {
    const ssize_t count = ::send(far_end_.get(), for_host_.data(), for_host_.size(), MSG_NOSIGNAL);
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) {
      for_host_.erase(0, static_cast<std::size_t>(count));  // all of it, if the host has closed
    }
  }
}

// An API server that has just started refuses much that it will soon allow, so any failure counts.
std::unique_ptr<Exec> BridgeTransport::resume(const std::string& cause) {
  const bool has_just_worked = give_up_at_ == Clock::time_point::max();
  give_up_at_ = std::min(give_up_at_, after_ms(wire::bridge_outage_ms));
  std::string reason = cause;
  for (std::int64_t pause_ms = has_just_worked ? 20 : 250; Clock::now() < give_up_at_;
       pause_ms = std::min(2 * pause_ms, longest_pause_ms)) {
    // Thousands of streams break at the same moment.
    const auto spread = static_cast<std::int64_t>(std::stoul(random_id(4), nullptr, 16));
    if (wait_for(closed_.fd(), POLLIN, after_ms(pause_ms / 2 + spread % pause_ms))) {
      break;
    }
    try {
      if (is_lost_(closed_.fd())) {
        break;
      }
      return cluster_->exec(guest_.target, {guest_.program, "resume", span_}, closed_.fd());
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  throw Error{Code::unavailable,
              "the stream to the pod " + guest_.target.pod + " was lost: " + reason};
}

}  // namespace envhost::kubernetes
