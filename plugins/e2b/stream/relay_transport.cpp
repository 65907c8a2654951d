#include "stream/relay_transport.hpp"

namespace envhost::e2b {
namespace {

using Kind = ProcessEvent::Kind;
using namespace std::chrono_literals;

constexpr int max_concurrent_requests = 4;
constexpr int max_silences = 4;
constexpr std::size_t max_unsent_bytes = 4 * wire::max_packet_bytes;
constexpr std::size_t max_stderr_bytes = 1000;
constexpr auto heartbeat_interval = 30s;
// A call's frames are written one by one, and should leave together.
constexpr auto gap_between_frames = 200us;
constexpr auto max_batch_delay = 2ms;

}  // namespace

RelayTransport::RelayTransport(std::shared_ptr<Envd> envd, std::pair<Fd, Fd> ends)
    : envd_{std::move(envd)},
      reading_end_{std::move(ends.first)},
      filling_end_{std::move(ends.second)} {}

// This constructor delegates, so that the destructor runs if its body throws.
RelayTransport::RelayTransport(std::shared_ptr<Envd> envd, Script script, int cancel_fd)
    : RelayTransport{std::move(envd), socket_pair()} {
  threads_.emplace_back([this, script = std::move(script)] { listen(script); });
  for (int count = 0; count < max_concurrent_requests; ++count) {
    threads_.emplace_back([this] { keep_sending(); });
  }
  std::array fds{pollfd{ready_fd(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
  if (!poll_until(fds, after_ms(2 * link::stall_ms))) {
    throw Error{Code::unavailable, "the guest did not start in the sandbox within two minutes"};
  }
  if (fds[1].revents != 0) {
    throw Error{Code::cancelled, "the call was cancelled"};
  }
  const std::lock_guard lock{mutex_};
  if (end_reason_) {
    throw Error{*end_reason_};
  }
}

// The relay is ended by closing its input. A server may pass a signal on to the relay's
// descendants, which include the guest.
RelayTransport::~RelayTransport() {
  shut_down();
  threads_.clear();
  if (pid_ != 0 && !has_exited_) {
    envd_->close_input(pid_);
  }
}

std::optional<std::size_t> RelayTransport::read(std::span<char> buffer) {
  const std::optional<std::size_t> count = reading_end_.read(buffer);
  if (count == 0) {
    const std::lock_guard lock{mutex_};
    if (end_reason_) {
      throw Error{Code::unavailable, end_reason_->what()};
    }
  }
  return count;
}

void RelayTransport::write(std::string_view bytes) {
  std::unique_lock lock{mutex_};
  // The wait allows for a request's retries, and ends if the relay never confirms what it gets.
  const auto may_go_on = [this] {
    return end_reason_ || stream_.unsent_bytes() < max_unsent_bytes;
  };
  if (!has_room_.wait_for(lock, std::chrono::milliseconds{3 * link::stall_ms}, may_go_on)) {
    throw Error{Code::unavailable, "the guest has stopped answering"};
  }
  if (end_reason_) {
    throw Error{Code::unavailable, end_reason_->what()};
  }
  stream_.write(bytes);
  last_write_ = Clock::now();
  has_packet_.notify_one();
}

void RelayTransport::shut_down() { end({Code::unavailable, "the stream was closed"}); }

void RelayTransport::end(const Error& why) {
  const std::lock_guard lock{mutex_};
  if (!end_reason_) {
    end_reason_ = why;
  }
  ended_.raise();
  filling_end_.shut_down();
  has_packet_.notify_all();
  has_room_.notify_all();
}

void RelayTransport::listen(const Script& script) {
  bool has_worked = false;
  const Envd::Listener listener = [&](const ProcessEvent& event) {
    has_worked = has_worked || event.kind != Kind::start;
    take(event);
  };
  try {
    for (Backoff backoff{link::stall_ms}; !has_exited_;) {
      try {
        // A relay whose pid never came gets no input either, so a second one repeats nothing.
        if (pid_ == 0) {
          envd_->start(script, listener, ended_.fd());
        } else {
          envd_->follow(pid_, listener, ended_.fd());
        }
      } catch (const StreamBroken& broken) {
        if (std::exchange(has_worked, false)) {
          backoff = Backoff{link::stall_ms};
        } else if (!backoff.wait(ended_.fd(), broken.retry_after_ms())) {
          throw;
        }
      }
    }
  } catch (...) {
    end(current_error());
  }
}

void RelayTransport::take(const ProcessEvent& event) {
  std::unique_lock lock{mutex_};
  std::string fresh;
  switch (event.kind) {
    case Kind::start:
      if (pid_.exchange(event.number) != 0) {
        stream_.rewind();
      }
      break;
    case Kind::output:
      fresh = stream_.receive(event.bytes);
      break;
    case Kind::error_output:
      stderr_text_ += event.bytes.substr(0, max_stderr_bytes - stderr_text_.size());
      break;
    case Kind::keepalive:
      // envd serves its listeners in turn, so one that is dead but not closed starves the rest.
      if (stream_.note_silence() > max_silences) {
        throw Error{Code::unavailable, "the sandbox no longer passes on the guest's output"};
      }
      break;
    case Kind::end: {
      has_exited_ = true;
      const std::string said = stderr_text_.substr(0, stderr_text_.find_last_not_of('\n') + 1);
      lock.unlock();
      end(said.empty() ? Error{Code::unavailable, "the guest has ended"}
                       : Error{Code::internal, "the guest failed: " + in_quotes(said)});
      return;
    }
  }
  if (stream_.has_news()) {
    has_packet_.notify_one();
  }
  lock.unlock();
  filling_end_.write(fresh);
}

void RelayTransport::keep_sending() {
  try {
    while (const std::optional<std::string> packet = await_packet()) {
      envd_->send_input(pid_, *packet, ended_.fd());
    }
  } catch (...) {
    end(current_error());
  }
}

std::optional<std::string> RelayTransport::await_packet() {
  std::unique_lock lock{mutex_};
  const auto is_due = [this] {
    return pid_ != 0 && (stream_.has_news() || Clock::now() >= last_packet_ + heartbeat_interval);
  };
  while (!end_reason_) {
    if (!is_due()) {
      has_packet_.wait_until(lock, (pid_ != 0 ? last_packet_ : Clock::now()) + heartbeat_interval);
      continue;
    }
    for (const Clock::time_point latest = Clock::now() + max_batch_delay;
         stream_.unsent_bytes() < wire::max_packet_bytes &&
         Clock::now() < std::min(latest, last_write_ + gap_between_frames);) {
      has_packet_.wait_until(lock, last_write_ + gap_between_frames);
    }
    if (is_due()) {
      if (!stream_.has_news()) {
        stream_.shrink();
      }
      std::string packet = stream_.next_packet();
      last_packet_ = Clock::now();
      has_room_.notify_all();
      if (stream_.has_news()) {
        has_packet_.notify_one();
      }
      return packet;
    }
  }
  return {};
}

}  // namespace envhost::e2b
