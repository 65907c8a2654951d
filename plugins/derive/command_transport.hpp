// A guest stream over a backend that can only run commands to their end.
//
// The guest stays in the background behind a mailbox. One thread sends bytes with `put` commands,
// and another waits for bytes with `take` commands. Each `take` confirms the reply before it, so a
// reply that the backend truncated can be asked for again at half the size.
#pragma once

#include <mutex>
#include <thread>

#include "link/transport.hpp"
#include "shell.hpp"

namespace envhost::derive {

class CommandTransport final : public link::Transport {
 public:
  // Streams with the same `owner` reach the same guest. Returns once that guest has answered.
  CommandTransport(Shell shell, const std::string& guest_path, const std::string& owner,
                   int cancel_fd);
  ~CommandTransport() override;

  [[nodiscard]] int ready_fd() const override { return near_end_.ready_fd(); }
  std::optional<std::size_t> read(std::span<char> buffer) override;
  void write(std::string_view bytes) override { near_end_.write(bytes); }
  void shut_down() override;

 private:
  CommandTransport(Shell shell, const std::string& guest_path, std::pair<Fd, Fd> ends);

  // Runs one `take` command and passes on its bytes. False at the end of the guest's stream.
  bool take(int cancel_fd);
  void send_loop();
  // Runs `work`, and then ends the stream, with its failure if it has one.
  void run_then_shut_down(const std::function<void()>& work);

  Shell shell_;
  std::string guest_;
  std::string mailbox_;
  link::SocketTransport near_end_;
  link::SocketTransport far_end_;
  std::size_t taken_ = 0;
  std::size_t most_to_take_;
  Flag ended_;
  std::mutex mutex_;
  std::optional<std::string> failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace envhost::derive
