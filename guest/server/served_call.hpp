// One call on a stream: its bytes in and out, each under flow control, and its cancellation.
#pragma once

#include <sys/uio.h>

#include <condition_variable>
#include <deque>
#include <envhost/call.hpp>
#include <envhost/document.hpp>
#include <envhost/fd.hpp>
#include <envhost/limits.hpp>
#include <functional>
#include <mutex>

#include "guest/process/fd_passing.hpp"
#include "wire/frame.hpp"
#include "wire/wide_buffers.hpp"

namespace envhost::guest {

inline void check_result_size(std::int64_t bytes) {
  if (bytes > limits::message_bytes) {
    throw Error{Code::too_large, "the result is over " +
                                     std::to_string(limits::message_bytes / limits::mib) +
                                     " MiB as JSON; ask for less at a time, or for base64"};
  }
}

// The outgoing half of a stream, shared by all of its calls.
class FrameWriter {
 public:
  explicit FrameWriter(Fd output) : output_{std::move(output)} {
    widen_socket(output_.get());
    write_all(output_.get(), wire::greeting);
  }

  // Ignores errors: the reading side notices a lost stream, and then cancels every call.
  void send(const wire::Frame& frame) noexcept {
    try {
      std::string header = wire::header_of(frame);
      const std::array parts{iovec{header.data(), header.size()},
                             iovec{const_cast<char*>(frame.payload.data()), frame.payload.size()}};
      const std::lock_guard lock{mutex_};
      auto written = static_cast<std::size_t>(
          std::max<ssize_t>(0, ::writev(output_.get(), parts.data(), parts.size())));
      for (const std::string_view part : {std::string_view{header}, frame.payload}) {
        const std::size_t done = std::min(written, part.size());
        written -= done;
        write_all(output_.get(), part.substr(done));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  // The output must be a blocking Unix socket.
  void send_descriptor(std::uint32_t call, int fd) {
    const std::lock_guard lock{mutex_};
    if (!send_with_fds(output_.get(), wire::header_of({wire::Type::descriptor, call, {}}),
                       {&fd, 1})) {
      throw system_failure("cannot pass a socket to the host");
    }
  }

 private:
  Fd output_;
  std::mutex mutex_;
};

class ServedCall final : Source, Sink {
 public:
  ServedCall(FrameWriter& writer, std::uint32_t id, std::string request);

  // The thread that reads the stream calls these two, so they never wait.
  void receive(const wire::Frame& frame);
  void cancel();

  // Runs the call and sends its result or failure.
  void serve(const std::function<Result(Call&)>& handler);

  [[nodiscard]] std::uint32_t id() const { return id_; }
  void pass_descriptor(int fd) { writer_.send_descriptor(id_, fd); }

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
  std::size_t unacknowledged_input_ = 0;
  std::size_t input_taken_ = 0;
  bool input_ended_ = false;
  std::size_t output_credit_ = wire::window;
  bool cancelled_ = false;
};

void send_failure(FrameWriter& writer, std::uint32_t call, const Error& error);

}  // namespace envhost::guest
