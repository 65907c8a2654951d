// Turns a call's live output and events into notifications/progress.
#pragma once

#include <condition_variable>
#include <envhost/call.hpp>
#include <functional>
#include <mutex>
#include <thread>

namespace envhost::host::mcp {

// Sends one notification, as JSON text, to the client. May block.
using Notify = std::function<void(std::string)>;

// Output that comes too soon after one notification is sent with the next. A thread of the sink's
// own sends what is left over, and a heartbeat while the call is silent.
class ProgressSink final : public Sink {
 public:
  ProgressSink(json::value token, Notify notify);
  ~ProgressSink() override;

  void write(Channel channel, std::string_view bytes) override;

 private:
  void add_output(utf8::Decoder& decoder, std::string_view bytes);
  void add_event(std::string_view text);
  void keep_time();
  void send();

  json::value token_;
  Notify notify_;
  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable changed_;
  utf8::Decoder stdout_;
  utf8::Decoder stderr_;
  Progress pending_;
  bool pending_is_event_ = false;
  std::int64_t sent_ = -1;
  Clock::time_point last_sent_;
  bool has_ended_ = false;
  std::thread timer_;
};

}  // namespace envhost::host::mcp
