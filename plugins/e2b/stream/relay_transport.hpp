// A guest stream through a relay process that envd runs.
//
// envd has no two-way stream. Output comes in one long response, and is lost while that is broken.
// Input goes in separate requests, which may arrive twice or out of order. wire::ResumableStream
// repairs both. One thread reads the output and reconnects, and several send input so that round
// trips overlap. Received bytes pass through a socket pair, which gives the reader something to
// poll.
#pragma once

#include <condition_variable>
#include <thread>

#include "cloud/envd.hpp"
#include "link/transport.hpp"
#include "wire/resumable_stream.hpp"

namespace envhost::e2b {

class RelayTransport final : public link::Transport {
 public:
  // Returns once the guest has spoken. The script may be started more than once.
  RelayTransport(std::shared_ptr<Envd> envd, Script script, int cancel_fd);
  ~RelayTransport() override;

  [[nodiscard]] int ready_fd() const override { return reading_end_.ready_fd(); }
  std::optional<std::size_t> read(std::span<char> buffer) override;
  void write(std::string_view bytes) override;
  void shut_down() override;

 private:
  RelayTransport(std::shared_ptr<Envd> envd, std::pair<Fd, Fd> ends);

  void listen(const Script& script);
  void take(const ProcessEvent& event);
  void keep_sending();
  // Returns nothing once the stream has ended.
  std::optional<std::string> await_packet();
  void end(const Error& why);

  std::shared_ptr<Envd> envd_;
  link::SocketTransport reading_end_;
  link::SocketTransport filling_end_;
  Flag ended_;
  std::atomic<std::int64_t> pid_{0};
  std::atomic<bool> has_exited_{false};

  std::mutex mutex_;
  std::condition_variable has_packet_;
  std::condition_variable has_room_;
  wire::ResumableStream stream_{wire::ResumableStream::Input::with_gaps};
  Clock::time_point last_write_;
  Clock::time_point last_packet_ = Clock::now();
  std::string stderr_text_;
  std::optional<Error> end_reason_;

  std::vector<std::jthread> threads_;
};

}  // namespace envhost::e2b
