#include "host/mcp/exchange.hpp"

#include <envhost/call.hpp>

#include "host/core/any_of.hpp"
#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {
namespace {

// Turns a call's live output and events into notifications/progress. Output that comes too soon
// after one notification is sent with the next.
class ProgressSink final : public Sink {
 public:
  ProgressSink(json::value token, Notify notify)
      : token_(std::move(token)), notify_{std::move(notify)} {}

  void write(Channel channel, std::string_view bytes) override;

 private:
  void add_output(utf8::Decoder& decoder, std::string_view bytes);
  void add_event(std::string_view text);
  void send();

  json::value token_;
  Notify notify_;
  utf8::Decoder stdout_;
  utf8::Decoder stderr_;
  Progress pending_;
  bool pending_is_event_ = false;
  std::int64_t sent_ = -1;
  Clock::time_point next_time_;
};

std::string_view tail_of(std::string_view text) {
  return text.size() <= max_progress_bytes
             ? text
             : utf8::without_partial_start(text.substr(text.size() - max_progress_bytes));
}

void ProgressSink::write(Channel channel, std::string_view bytes) {
  if (channel == Channel::event) {
    add_event(bytes);
  } else {
    add_output(channel == Channel::data ? stdout_ : stderr_, bytes);
  }
  if (!pending_.message.empty() && Clock::now() >= next_time_) {
    send();
  }
}

void ProgressSink::add_output(utf8::Decoder& decoder, std::string_view bytes) {
  if (std::exchange(pending_is_event_, false)) {
    pending_ = {};
  }
  pending_.current += static_cast<std::int64_t>(bytes.size());
  if (bytes.size() > max_progress_bytes) {
    decoder = {};  // the decoder's partial character ends in the part that is dropped
  }
  pending_.message += decoder.feed(tail_of(bytes));
  pending_.message.erase(0, pending_.message.size() - tail_of(pending_.message).size());
}

void ProgressSink::add_event(std::string_view text) {
  try {
    pending_ = from_object<Progress>(parse_object(text));
    pending_is_event_ = true;
  } catch (const Error&) {
    return;  // a plugin's malformed report is no reason to fail the call
  }
}

void ProgressSink::send() {
  // The progress value must rise with every notification, even if a new phase counts from zero.
  sent_ = std::max(pending_.current, sent_ + 1);
  json::object params;
  params["progressToken"] = token_;
  params["progress"] = sent_;
  if (pending_.total && *pending_.total >= sent_) {
    params["total"] = *pending_.total;
  }
  params["message"] = tail_of(pending_.message);
  pending_.message.clear();
  notify_(R"({"jsonrpc":"2.0","method":"notifications/progress","params":)" + to_text(params) +
          "}");
  next_time_ = Clock::now() + progress_interval;
}

}  // namespace

void Exchange::add_reply(std::string reply) {
  if (replies_.empty()) {
    replies_ = std::move(reply);
  } else {
    replies_ += ',';
    replies_ += reply;
  }
}

void Exchange::add_fault(const json::value& id, const Fault& fault) {
  fault_ = fault.code;
  add_reply(fault_reply(id, fault));
}

void Exchange::refuse(const Error& error) {
  for (const ToolCall& call : std::exchange(calls_, {})) {
    add_reply(reply_in(call.generation, call.id, Tools::error_result(error)));
  }
}

std::string Exchange::finish(const Notify& notify, int cancel_fd) {
  for (ToolCall& call : std::exchange(calls_, {})) {
    run(std::move(call), notify, cancel_fd);
  }
  return is_batch_ && !replies_.empty() ? '[' + replies_ + ']' : std::move(replies_);
}

// The call is taken by value, so that its id is free again before the client can see the reply.
void Exchange::run(ToolCall call, const Notify& notify, int cancel_fd) {
  const Cancellation& cancellation = *call.ticket;
  if (cancellation.by_client) {
    return;
  }
  std::optional<ProgressSink> progress;
  if (!call.progress_token.is_null()) {
    progress.emplace(call.progress_token, [&](std::string notification) {
      if (!cancellation.by_client) {
        notify(std::move(notification));
      }
    });
  }
  std::optional<AnyOf> either;
  if (cancel_fd >= 0) {
    either.emplace(AnyOf::Interests{{cancellation.flag.fd(), EPOLLIN}, {cancel_fd, EPOLLIN}});
  }
  Request request{.arguments = std::move(call.arguments),
                  .output = progress ? &*progress : nullptr,
                  .cancel_fd = either ? either->fd() : cancellation.flag.fd()};
  const std::size_t room = max_result_bytes - std::min(replies_.size(), max_result_bytes);
  std::string members = tools_->call(*call.tool, std::move(request), room);
  if (!cancellation.by_client) {
    add_reply(reply_in(call.generation, call.id, std::move(members)));
  }
}

}  // namespace envhost::host::mcp
