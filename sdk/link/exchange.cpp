#include "link/exchange.hpp"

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

}  // namespace

Connection::Exchange::Exchange(Connection& connection, const Call& call)
    : connection_{connection},
      call_{call},
      feeding_{call.input != nullptr},
      may_be_quick_{!call.mutates()} {
  const std::lock_guard lock{connection_.mutex_};
  do {
    id_ = ++connection_.last_id_;
  } while (!connection_.inboxes_.emplace(id_, &inbox_).second);
}

Connection::Exchange::~Exchange() {
  const std::lock_guard lock{connection_.mutex_};
  connection_.inboxes_.erase(id_);
}

Result Connection::Exchange::run() {
  call_.throw_if_cancelled();
  send_request();
  while (!take_output()) {
    wait_and_feed();
  }
  if (given_up_ || inbox_.failure) {
    throw Error{given_up_ ? *given_up_ : *inbox_.failure};
  }
  return Result::owning(std::move(inbox_.result));
}

void Connection::Exchange::send_request() {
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
bool Connection::Exchange::take_output() {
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

void Connection::Exchange::pass_on(Type type, std::string_view bytes) {
  taken_ += bytes.size();
  try {
    if (call_.output != nullptr && !given_up_) {
      call_.output->write(channel_of(type), bytes);
    }
  } catch (...) {
    give_up(current_error());
  }
}

void Connection::Exchange::give_credit() {
  {
    const std::lock_guard lock{connection_.mutex_};
    inbox_.output_debt -= taken_;
  }
  connection_.send({Type::credit, id_, wire::credit_payload(std::exchange(taken_, 0))});
}

void Connection::Exchange::wait_and_feed() {
  std::size_t credit = 0;
  if (feeding_) {
    const std::lock_guard lock{connection_.mutex_};
    credit = inbox_.input_credit;
  }
  const int input_fd = credit > 0 ? call_.input->ready_fd() : -1;
  const bool input_ready = credit > 0 && input_fd < 0;
  std::array fds{pollfd{}, pollfd{inbox_.arrived.fd(), POLLIN, 0},
                 pollfd{given_up_ ? -1 : call_.cancel_fd, POLLIN, 0}, pollfd{input_fd, POLLIN, 0}};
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

void Connection::Exchange::feed(std::size_t credit) {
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

void Connection::Exchange::give_up(Error why) {
  given_up_ = std::move(why);
  feeding_ = false;
  answer_deadline_ = after_ms(cancel_grace_ms);
  connection_.send({Type::cancel, id_, {}});
}

}  // namespace envhost::link
