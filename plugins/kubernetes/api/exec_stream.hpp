// An Exec on an HTTP connection that was upgraded to a WebSocket.
//
// One thread serves both directions, so nothing may block. Input is queued and framed one message
// at a time, which lets pings and pongs pass between the messages of a large input. A proxy can
// drop the connection silently, so a ping that gets no answer ends the exec.
#pragma once

#include "api/exec_channels.hpp"
#include "http/client.hpp"

namespace envhost::kubernetes {

struct Heartbeat {
  std::chrono::milliseconds ping_every{20'000};
  std::chrono::milliseconds longest_silence{60'000};
};

// The headers that an exec request needs. Each connection needs a new key.
std::string new_websocket_key();
http_client::Headers exec_headers(const std::string& key);

class ExecStream : public Exec {
 public:
  // Throws unless the response is the one that `key` calls for.
  ExecStream(http_client::Upgraded upgraded, std::string_view key, Heartbeat heartbeat = {});

  [[nodiscard]] pollfd poll_request() const override;
  [[nodiscard]] Clock::time_point next_due() const override;
  void advance(std::string& out, std::string& err) override;
  [[nodiscard]] const std::optional<Outcome>& outcome() const override { return outcome_; }

  void send(std::string_view bytes) override;
  [[nodiscard]] std::size_t queued_bytes() const override;
  void end_input() override;

 private:
  void transmit();
  std::string next_frame();
  void receive(std::string& out, std::string& err);
  void stop_sending();
  void end(std::string reason);

  std::unique_ptr<http_client::Stream> stream_;
  bool can_end_input_;
  Heartbeat heartbeat_;

  std::string early_;  // bytes that arrived with the handshake's response
  ExecChannels channels_;
  bool may_hold_more_ = true;
  std::optional<Outcome> outcome_;

  std::string input_;
  std::size_t input_framed_ = 0;
  bool takes_input_ = true;
  bool owes_input_end_ = false;
  std::string frame_;
  std::size_t frame_sent_ = 0;
  bool can_send_ = true;

  bool owes_ping_ = false;
  Clock::time_point next_ping_;
  Deadline give_up_at_;  // set while a ping is unanswered
};

}  // namespace envhost::kubernetes
