#include "link/connection.hpp"

#include <envhost/limits.hpp>

#include "link/exchange.hpp"

namespace envhost::link {
namespace {

using wire::Type;

constexpr std::int64_t greeting_ms = 30'000;
constexpr std::size_t longest_complaint = 2000;

// A small operation takes less time than going to sleep and waking does.
bool polls_ready_soon(std::span<pollfd> fds) {
  for (const auto end = Clock::now() + std::chrono::microseconds{100}; Clock::now() < end;) {
    ::sched_yield();
    if (::poll(fds.data(), fds.size(), 0) > 0) {
      return true;
    }
  }
  return false;
}

Error broke_protocol(const std::string& how) {
  return {Code::unavailable, "the guest broke its protocol: " + how};
}

}  // namespace

Connection::Connection(std::unique_ptr<Transport> transport, Listener listener, int cancel_fd)
    : transport_{std::move(transport)},
      listener_{std::move(listener)},
      idle_watch_{transport_->ready_fd(), [this] { receive_while_idle(); }} {
  await_greeting(cancel_fd);
  idle_watch_.arm();
}

Connection::~Connection() { close("the environment was closed"); }

void Connection::await_greeting(int cancel_fd) {
  const Deadline deadline = after_ms(greeting_ms);
  std::string heard;
  while (heard != wire::greeting && heard.size() < longest_complaint) {
    std::array fds{pollfd{transport_->ready_fd(), POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
    if (!transport_->has_buffered() && !poll_until(fds, deadline)) {
      break;
    }
    if (fds[1].revents != 0) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    std::array<char, 256> buffer{};
    const std::optional<std::size_t> count = transport_->read(buffer);
    if (count == 0) {
      break;
    }
    heard.append(buffer.data(), count.value_or(0));
    if (heard.starts_with("envhost-guest ") && heard.ends_with('\n')) {
      break;
    }
  }
  if (heard != wire::greeting) {
    heard.erase(heard.find_last_not_of("\r\n") + 1);
    throw Error{Code::unavailable,
                "the guest did not start, or is of another version" +
                    (heard.empty() ? std::string{} : ": it said " + in_quotes(heard))};
  }
}

Result Connection::call(const Call& call) { return Exchange{*this, call}.run(); }

bool Connection::is_open() const {
  const std::lock_guard lock{mutex_};
  return !end_reason_;
}

void Connection::send(const wire::Frame& frame) {
  std::string bytes;
  wire::encode(frame, bytes);
  try {
    const std::lock_guard lock{write_mutex_};
    transport_->write(bytes);
  } catch (...) {
    lose(current_error().what());
  }
}

// One waiting caller at a time reads the stream itself, in fds[0]. That saves the lone call of an
// agent a thread's wake-up, which costs more than the rest of a small operation.
void Connection::wait(std::span<pollfd> fds, Deadline deadline, const Inbox& own,
                      bool may_be_quick) {
  std::unique_lock lock{mutex_};
  const bool reads = !std::exchange(caller_reads_, true);
  if (reads) {
    idle_watch_.disarm();
  }
  lock.unlock();
  fds[0] = {reads ? transport_->ready_fd() : -1, POLLIN, 0};
  if (!reads || !may_be_quick || !polls_ready_soon(fds)) {
    poll_until(fds, deadline);
  }
  if (fds[0].revents != 0) {
    receive(&own);
  }
  if (reads) {
    lock.lock();
    caller_reads_ = false;
    if (!end_reason_) {
      idle_watch_.arm();
    }
  }
}

void Connection::receive_while_idle() {
  receive(nullptr);
  const std::lock_guard lock{mutex_};
  if (!caller_reads_ && !end_reason_) {
    idle_watch_.arm();
  }
}

void Connection::receive(const Inbox* awake) {
  // Held until a loss has closed the connection, or the other reader would go on past a bad frame.
  const std::lock_guard lock{read_mutex_};
  if (!is_open()) {
    return;
  }
  try {
    do {
      const std::optional<std::size_t> count = transport_->read(decoder_.space());
      if (count == 0) {
        throw Error{Code::unavailable, "the guest has ended"};
      }
      decoder_.fill(count.value_or(0));
      while (const std::optional<wire::Frame> frame = decoder_.next()) {
        deliver(*frame, awake);
      }
    } while (transport_->has_buffered());
  } catch (...) {
    lose(current_error().what());
  }
}

void Connection::deliver(const wire::Frame& frame, const Inbox* awake) {
  const std::string_view payload = frame.payload;
  if (frame.type == Type::event) {
    const std::size_t split = std::min(payload.find('\0'), payload.size() - 1);
    if (listener_.on_event) {
      listener_.on_event(payload.substr(0, split), parse_object(payload.substr(split + 1)));
    }
    return;
  }
  const std::lock_guard lock{mutex_};
  const auto found = inboxes_.find(frame.call);
  if (found == inboxes_.end() || found->second->done) {
    return;  // its caller gave up
  }
  Inbox& inbox = *found->second;
  switch (frame.type) {
    case Type::data:
    case Type::stderr_data:
    case Type::progress:
      inbox.output_debt += payload.size();
      if (payload.empty() || inbox.output_debt > wire::window) {
        throw broke_protocol("output beyond its credit");
      }
      inbox.output.bytes += payload;
      inbox.output.sizes.emplace_back(frame.type, payload.size());
      break;
    case Type::credit:
      inbox.input_credit += wire::credit_in(payload);
      break;
    case Type::part:
    case Type::result:
      if (inbox.result.size() + payload.size() > limits::message_bytes) {
        throw broke_protocol("a result over the size limit");
      }
      inbox.result += payload;
      inbox.done = frame.type == Type::result;
      break;
    case Type::failure:
      if (payload.empty()) {
        throw broke_protocol("a failure with no status");
      }
      inbox.failure.emplace(code_of_status(payload[0]), std::string{payload.substr(1)});
      inbox.done = true;
      break;
    default:
      throw broke_protocol("a frame that only the host may send");
  }
  if (&inbox != awake) {
    inbox.arrived.raise();
  }
}

void Connection::close(const std::string& reason) {
  const std::lock_guard lock{mutex_};
  if (end_reason_) {
    return;
  }
  end_reason_ = reason;
  transport_->shut_down();
  for (const auto& [id, inbox] : inboxes_) {
    inbox->arrived.raise();
  }
}

void Connection::lose(std::string reason) {
  // The listener hears first, so that whoever sees a call fail finds the status event there.
  std::call_once(loss_told_, [&] {
    if (is_open() && listener_.on_loss) {
      listener_.on_loss(reason);
    }
    close(reason);
  });
}

}  // namespace envhost::link
