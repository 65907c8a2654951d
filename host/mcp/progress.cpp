#include "host/mcp/progress.hpp"

#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {
namespace {

std::string_view tail_of(std::string_view text) {
  return text.size() <= max_progress_bytes
             ? text
             : utf8::without_partial_start(text.substr(text.size() - max_progress_bytes));
}

}  // namespace

ProgressSink::ProgressSink(json::value token, Notify notify)
    : token_(std::move(token)), notify_{std::move(notify)} {}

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
    decoder = {};  // the character that it holds ends in the part that is dropped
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
  // It must rise with every notification, also when a second phase counts from zero again.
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

}  // namespace envhost::host::mcp
