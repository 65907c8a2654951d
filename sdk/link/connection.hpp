// The client end of a guest stream: many calls at once over one transport.
//
// Waking a thread costs more than a small operation, so there is no reader thread. One waiting
// caller at a time reads the stream and puts each frame in its call's inbox; a StreamWatch reads
// when no caller does. Each call has its own credit for streamed bytes, so a slow reader stalls
// only itself. A guest runs beside untrusted commands, so all that it sends is bounded and checked.
#pragma once

#include <envhost/call.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "link/stream_watch.hpp"
#include "link/transport.hpp"
#include "wire/frame.hpp"

namespace envhost::link {

class Connection {
 public:
  // The callbacks run on any thread, and must not call the connection. Either may be empty.
  struct Listener {
    std::function<void(std::string_view type, const json::object& fields)> on_event;
    // Runs at most once, and not for close(). It may replace `reason` with a better one.
    std::function<void(std::string& reason)> on_loss;
  };

  // Waits for the guest's greeting.
  Connection(std::unique_ptr<Transport> transport, Listener listener, int cancel_fd);
  ~Connection();

  // Throws `unavailable` if the stream is lost; the call may then have run in part or in full.
  // `passed` gets the descriptor that the guest sent along, if it sent one.
  Result call(const Call& call, Fd* passed = nullptr);

  // Fails the calls in flight.
  void close(const std::string& reason);
  [[nodiscard]] bool is_open() const;

 private:
  class Exchange;

  // Streamed frames. A call swaps two of these buffers, so that a long stream allocates nothing.
  struct Output {
    std::string bytes;
    std::vector<std::pair<wire::Type, std::size_t>> sizes;
  };

  // What has come for one call and was not yet taken by its thread.
  struct Inbox {
    Flag arrived;
    Output output;
    std::size_t uncredited_bytes = 0;  // streamed bytes for which no credit went back yet
    std::size_t input_credit = wire::window;
    std::string result;
    Fd passed;
    std::optional<Error> failure;
    bool done = false;
  };

  void await_greeting(int cancel_fd);
  void send(const wire::Frame& frame);
  void wait(std::span<pollfd> fds, Deadline deadline, const Inbox& own, bool may_be_quick);
  void receive_while_idle();
  void receive(const Inbox* awake);
  void deliver(const wire::Frame& frame, const Inbox* awake);
  void lose(std::string reason);

  std::unique_ptr<Transport> transport_;
  Listener listener_;
  std::mutex write_mutex_;
  std::mutex read_mutex_;
  wire::Decoder decoder_;

  mutable std::mutex mutex_;
  std::unordered_map<std::uint32_t, Inbox*> inboxes_;
  std::uint32_t last_id_ = 0;
  std::optional<std::string> end_reason_;
  bool caller_reads_ = false;
  std::once_flag loss_reported_;

  StreamWatch idle_watch_;  // last, so that its handler ends before other members are destroyed
};

}  // namespace envhost::link
