// Turns a call's live output and events into notifications/progress.
#pragma once

#include <envhost/call.hpp>
#include <functional>

namespace envhost::host::mcp {

// Sends one notification, as JSON text, to the client. May block.
using Notify = std::function<void(std::string)>;

// What comes too soon after a notification goes out with the next one.
class ProgressSink final : public Sink {
 public:
  ProgressSink(json::value token, Notify notify);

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

}  // namespace envhost::host::mcp
