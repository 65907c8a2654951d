// One call on a stream: its bytes in and out, each under flow control, and its cancellation.
#pragma once

#include <condition_variable>
#include <deque>
#include <envhost/call.hpp>
#include <functional>

#include "guest/server/frame_writer.hpp"

namespace envhost::guest {

class ServedCall final : Source, Sink {
 public:
  ServedCall(FrameWriter& writer, std::uint32_t id, std::string request);

  // From the thread that reads the stream; never waits.
  void receive(const wire::Frame& frame);
  void cancel();

  // Runs the call and sends its result or failure.
  void serve(const std::function<Result(Call&)>& handler);

  [[nodiscard]] std::uint32_t id() const { return id_; }

 private:
  std::size_t read(std::span<char> buffer) override;
  [[nodiscard]] int ready_fd() const override { return input_ready_ ? input_ready_->fd() : -1; }
  void write(Channel channel, std::string_view bytes) override;

  FrameWriter& writer_;
  std::uint32_t id_;
  std::string request_bytes_;
  wire::Request request_;
  Flag cancellation_;
  std::optional<Flag> input_ready_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> input_;
  std::size_t input_debt_ = 0;
  std::size_t input_taken_ = 0;
  bool input_ended_ = false;
  std::size_t output_credit_ = wire::window;
  bool cancelled_ = false;
};

void send_failure(FrameWriter& writer, std::uint32_t call, const Error& error);

}  // namespace envhost::guest
