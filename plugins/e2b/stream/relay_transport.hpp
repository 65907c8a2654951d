// A guest stream through a relay that envd runs. Its output comes in one long answer, which is
// opened again whenever it is cut, and its input goes in short requests.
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
  // Empty at the end.
  std::optional<std::string> await_packet();
  void end(const Error& why);

  std::shared_ptr<Envd> envd_;
  link::SocketTransport reading_end_;
  link::SocketTransport filling_end_;
  Flag ended_;
  std::atomic<std::int64_t> pid_{0};
  std::atomic<bool> has_exited_{false};

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::condition_variable has_room_;
  wire::ResumableStream stream_{wire::ResumableStream::Input::with_gaps};
  Clock::time_point last_write_;
  Clock::time_point last_packet_ = Clock::now();
  std::string complaints_;
  std::optional<Error> end_reason_;

  std::vector<std::jthread> threads_;
};

}  // namespace envhost::e2b
