#include "link/connection.hpp"

#include <envhost/limits.hpp>

namespace envhost::link {
namespace {

using wire::Type;

// A cancelled call waits this long to hear that its work has stopped.
constexpr std::int64_t cancel_grace_ms = 10'000;

Channel channel_of(Type type) {
  if (type == Type::progress) {
    return Channel::event;
  }
  return type == Type::data ? Channel::data : Channel::stderr_data;
}

constexpr std::int64_t greeting_ms = 30'000;
constexpr std::size_t max_greeting_bytes = 2000;

// Busy-polls briefly, since a small operation takes less time than going to sleep and waking.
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

// One call's traffic on a connection, on the caller's own thread.
class Connection::Exchange {
 public:
  Exchange(Connection& connection, const Call& call)
      : connection_{connection},
        call_{call},
        feeding_{call.input != nullptr},
        may_be_quick_{!call.mutates()} {
    const std::lock_guard lock{connection_.mutex_};
    do {
      id_ = ++connection_.last_id_;
    } while (!connection_.inboxes_.emplace(id_, &inbox_).second);
  }

  ~Exchange() {
    const std::lock_guard lock{connection_.mutex_};
    connection_.inboxes_.erase(id_);
  }

  Result run(Fd* passed) {
    call_.throw_if_cancelled();
    send_request();
    while (!take_output()) {
      wait_and_feed();
    }
    if (given_up_ || inbox_.failure) {
      throw Error{given_up_ ? *given_up_ : *inbox_.failure};
    }
    if (passed != nullptr) {
      *passed = std::move(inbox_.passed);
    }
    return Result::owning(std::move(inbox_.result));
  }

 private:
  void send_request() {
    const std::string request = wire::encode({.operation = call_.operation,
                                              .context = call_.context.text(),
                                              .arguments = call_.arguments.text(),
                                              .has_input = call_.input != nullptr,
                                              .streams = call_.output != nullptr});
    if (request.size() > limits::message_bytes) {
      throw Error{Code::too_large, "the arguments are over " +
                                       std::to_string(limits::message_bytes / limits::mib) +
                                       " MiB; send large contents as a byte stream or in pieces"};
    }
    wire::send_message(Type::request, id_, request,
                       [this](const wire::Frame& frame) { connection_.send(frame); });
  }

  // True once the call is over.
  bool take_output() {
    std::unique_lock lock{connection_.mutex_};
    std::swap(output_, inbox_.output);
    if (!inbox_.done && connection_.end_reason_) {
      inbox_.failure = lost_answer(*connection_.end_reason_);
      inbox_.done = true;
    }
    const bool done = inbox_.done;
    lock.unlock();

    std::size_t start = 0;
    for (const auto& [type, size] : output_.sizes) {
      pass_on(type, std::string_view{output_.bytes}.substr(start, size));
      start += size;
      if (!done && taken_ >= wire::window / 4) {
        give_credit();
      }
    }
    output_.bytes.clear();
    output_.sizes.clear();
    return done;
  }

  void pass_on(Type type, std::string_view bytes) {
    taken_ += bytes.size();
    try {
      if (call_.output != nullptr && !given_up_) {
        call_.output->write(channel_of(type), bytes);
      }
    } catch (...) {
      give_up(current_error());
    }
  }

  void give_credit() {
    {
      const std::lock_guard lock{connection_.mutex_};
      inbox_.uncredited_bytes -= taken_;
    }
    connection_.send({Type::credit, id_, wire::credit_payload(std::exchange(taken_, 0))});
  }

  void wait_and_feed() {
    std::size_t credit = 0;
    if (feeding_) {
      const std::lock_guard lock{connection_.mutex_};
      credit = inbox_.input_credit;
    }
    const int input_fd = credit > 0 ? call_.input->ready_fd() : -1;
    const bool input_ready = credit > 0 && input_fd < 0;
    std::array fds{pollfd{}, pollfd{inbox_.arrived.fd(), POLLIN, 0},
                   pollfd{given_up_ ? -1 : call_.cancel_fd, POLLIN, 0},
                   pollfd{input_fd, POLLIN, 0}};
    connection_.wait(fds, input_ready ? after_ms(0) : answer_deadline_, inbox_,
                     std::exchange(may_be_quick_, false));
    if (given_up_ && Clock::now() >= answer_deadline_) {
      throw Error{*given_up_};
    }
    if (fds[1].revents != 0) {
      inbox_.arrived.lower();
    }
    if (fds[2].revents != 0) {
      give_up({Code::cancelled, "the call was cancelled"});
    } else if (input_ready || fds[3].revents != 0) {
      feed(credit);
    }
  }

  void feed(std::size_t credit) {
    std::array<char, wire::max_payload> buffer;
    std::size_t count = 0;
    try {
      count = call_.input->read(std::span{buffer}.first(std::min(credit, buffer.size())));
    } catch (...) {
      give_up(current_error());
      return;
    }
    {
      const std::lock_guard lock{connection_.mutex_};
      inbox_.input_credit -= count;
    }
    feeding_ = count > 0;
    connection_.send({feeding_ ? Type::input : Type::input_end, id_, {buffer.data(), count}});
  }

  void give_up(Error why) {
    given_up_ = std::move(why);
    feeding_ = false;
    answer_deadline_ = after_ms(cancel_grace_ms);
    connection_.send({Type::cancel, id_, {}});
  }

  Connection& connection_;
  const Call& call_;
  Inbox inbox_;
  std::uint32_t id_;
  bool feeding_;
  bool may_be_quick_;  // until its first wait, and never for a command
  Output output_;
  std::size_t taken_ = 0;
  std::optional<Error> given_up_;
  Deadline answer_deadline_;
};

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
  std::string received;
  while (received != wire::greeting && received.size() < max_greeting_bytes) {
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
    received.append(buffer.data(), count.value_or(0));
    if (received.starts_with("envhost-guest ") && received.ends_with('\n')) {
      break;
    }
  }
  if (received != wire::greeting) {
    received.erase(received.find_last_not_of("\r\n") + 1);
    throw Error{Code::unavailable,
                "the guest did not start, or is of another version" +
                    (received.empty() ? std::string{} : ": it said " + in_quotes(received))};
  }
}

Result Connection::call(const Call& call, Fd* passed) { return Exchange{*this, call}.run(passed); }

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

// Polls `fds`. If no other caller is reading the stream, this one does so, through fds[0].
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
  Fd passed = frame.type == Type::descriptor ? transport_->take_descriptor() : Fd{};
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
      inbox.uncredited_bytes += payload.size();
      if (payload.empty() || inbox.uncredited_bytes > wire::window) {
        throw broke_protocol("output beyond its credit");
      }
      inbox.output.bytes += payload;
      inbox.output.sizes.emplace_back(frame.type, payload.size());
      break;
    case Type::descriptor:
      inbox.passed = std::move(passed);
      return;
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
  // Tell the listener first, so that the status event is out before any call fails.
  std::call_once(loss_reported_, [&] {
    if (is_open() && listener_.on_loss) {
      listener_.on_loss(reason);
    }
    close(reason);
  });
}

}  // namespace envhost::link
