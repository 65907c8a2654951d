#include "host/mcp/progress.hpp"

#include "host/core/terminal.hpp"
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
    : token_(std::move(token)), notify_{std::move(notify)}, last_sent_{start_ - progress_interval} {
  try {
    timer_ = std::thread{&ProgressSink::keep_time, this};
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the call can run without
  }
}

ProgressSink::~ProgressSink() {
  {
    const std::lock_guard lock{mutex_};
    has_ended_ = true;
  }
  changed_.notify_one();
  if (timer_.joinable()) {
    timer_.join();
  }
}

void ProgressSink::write(Channel channel, std::string_view bytes) {
  const std::lock_guard lock{mutex_};
  const bool was_idle = pending_.message.empty();
  if (channel == Channel::event) {
    add_event(bytes);
  } else {
    add_output(channel == Channel::data ? stdout_ : stderr_, bytes);
  }
  if (!pending_.message.empty() && Clock::now() >= last_sent_ + progress_interval) {
    send();
  } else if (was_idle) {
    changed_.notify_one();
  }
}

void ProgressSink::keep_time() {
  std::unique_lock lock{mutex_};
  while (!has_ended_) {
    const bool is_silent = pending_.message.empty();
    const Clock::time_point due =
        last_sent_ + (is_silent ? Clock::duration{heartbeat_interval} : progress_interval);
    if (Clock::now() < due) {
      changed_.wait_until(lock, due);
      continue;
    }
    if (is_silent) {
      const auto seconds = std::chrono::round<std::chrono::seconds>(Clock::now() - start_);
      pending_.message = "still running after " + std::to_string(seconds.count()) + " s\n";
    }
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
  params["message"] = tail_of(rendered(pending_.message).text);
  pending_.message.clear();
  notify_(R"({"jsonrpc":"2.0","method":"notifications/progress","params":)" + to_text(params) +
          "}");
  last_sent_ = Clock::now();
}

}  // namespace envhost::host::mcp
