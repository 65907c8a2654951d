#include "guest/server/served_call.hpp"

namespace envhost::guest {

using wire::Type;

ServedCall::ServedCall(FrameWriter& writer, std::uint32_t id, std::string request)
    : writer_{writer},
      id_{id},
      request_bytes_{std::move(request)},
      request_{wire::decode_request(request_bytes_)} {
  if (request_.has_input) {
    input_ready_.emplace();
  }
}

void ServedCall::receive(const wire::Frame& frame) {
  if (frame.type == Type::cancel) {
    cancel();
    return;
  }
  const std::lock_guard lock{mutex_};
  if (frame.type == Type::credit) {
    output_credit_ += wire::credit_in(frame.payload);
  } else {
    unacknowledged_input_ += frame.payload.size();
    if (!input_ready_ || unacknowledged_input_ > wire::window) {
      throw Error{Code::unavailable, "input beyond its credit"};
    }
    if (!frame.payload.empty()) {
      input_.emplace_back(frame.payload);
    }
    input_ended_ = frame.type == Type::input_end;
    input_ready_->raise();
  }
  changed_.notify_all();
}

void ServedCall::cancel() {
  const std::lock_guard lock{mutex_};
  cancelled_ = true;
  cancellation_.raise();
  changed_.notify_all();
}

void ServedCall::serve(const std::function<Result(Call&)>& handler) {
  try {
    Call call{.operation = request_.operation,
              .arguments = Document::borrowing(request_.arguments),
              .context = Document::borrowing(request_.context),
              .input = request_.has_input ? static_cast<Source*>(this) : nullptr,
              .output = request_.streams ? static_cast<Sink*>(this) : nullptr,
              .cancel_fd = cancellation_.fd()};
    const Result result = handler(call);
    check_result_size(std::ssize(result.text()));
    wire::send_message(Type::result, id_, result.text(),
                       [this](const wire::Frame& frame) { writer_.send(frame); });
  } catch (...) {
    send_failure(writer_, id_, current_error());
  }
}

std::size_t ServedCall::read(std::span<char> buffer) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return cancelled_ || input_ended_ || !input_.empty(); });
  if (cancelled_) {
    throw Error{Code::cancelled, "the input stream broke before its end"};
  }
  if (input_.empty()) {
    return 0;
  }
  const std::size_t count = input_.front().copy(buffer.data(), buffer.size());
  if (input_.front().erase(0, count).empty()) {
    input_.pop_front();
  }
  if (input_.empty() && !input_ended_ && input_ready_) {
    input_ready_->lower();
  }
  input_taken_ += count;
  if (input_taken_ >= wire::window / 4) {
    const std::size_t credit = std::exchange(input_taken_, 0);
    unacknowledged_input_ -= credit;
    lock.unlock();
    writer_.send({Type::credit, id_, wire::credit_payload(credit)});
  }
  return count;
}

void ServedCall::write(Channel channel, std::string_view bytes) {
  Type type = channel == Channel::data ? Type::data : Type::stderr_data;
  if (channel == Channel::event) {
    type = Type::progress;
  }
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, wire::max_payload);
    {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [&] { return cancelled_ || output_credit_ >= piece.size(); });
      if (cancelled_) {
        throw Error{Code::cancelled, "the call was cancelled"};
      }
      output_credit_ -= piece.size();
    }
    writer_.send({type, id_, piece});
    bytes.remove_prefix(piece.size());
  }
}

void send_failure(FrameWriter& writer, std::uint32_t call, const Error& error) {
  const std::string payload = static_cast<char>(error.status()) + std::string{error.what()};
  writer.send({Type::failure, call, std::string_view{payload}.substr(0, wire::max_payload)});
}

}  // namespace envhost::guest
