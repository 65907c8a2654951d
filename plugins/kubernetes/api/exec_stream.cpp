#include "api/exec_stream.hpp"

#include <sys/random.h>

#include <envhost/base64.hpp>

namespace envhost::kubernetes {
namespace {

using websocket::Opcode;

constexpr const char* v5 = "v5.channel.k8s.io";
constexpr const char* v4 = "v4.channel.k8s.io";
constexpr std::size_t max_outgoing_bytes = 256 * limits::kib;
constexpr std::size_t max_bytes_per_advance = limits::mib;

template <std::size_t size>
std::array<char, size> random_bytes() {
  std::array<char, size> bytes{};
  if (::getrandom(bytes.data(), size, 0) != static_cast<ssize_t>(size)) {
    throw system_failure("cannot get random bytes");
  }
  return bytes;
}

std::string control_frame(Opcode opcode, std::string_view payload = {}) {
  return websocket::frame(opcode, random_bytes<4>(), payload);
}

std::string message_on(Channel channel, std::string_view payload) {
  const auto first = static_cast<char>(channel);
  return websocket::frame(Opcode::binary, random_bytes<4>(), {&first, 1}, payload);
}

// Unlike clear(), this gives the memory back.
void release(std::string& bytes) { std::string{}.swap(bytes); }

}  // namespace

std::string new_websocket_key() {
  const auto bytes = random_bytes<16>();
  return base64::encode({bytes.data(), bytes.size()});
}

http_client::Headers exec_headers(const std::string& key) {
  return {{"Sec-WebSocket-Version", "13"},
          {"Sec-WebSocket-Key", key},
          {"Sec-WebSocket-Protocol", "v5.channel.k8s.io, v4.channel.k8s.io"}};
}

ExecStream::ExecStream(http_client::Upgraded upgraded, std::string_view key, Heartbeat heartbeat)
    : stream_{std::move(upgraded.stream)},
      can_end_input_{upgraded.response.header("sec-websocket-protocol") == v5},
      heartbeat_{heartbeat},
      early_{std::move(upgraded.response.body)},
      next_ping_{Clock::now() + heartbeat.ping_every} {
  const http_client::Response& response = upgraded.response;
  if (!stream_ || response.header("sec-websocket-accept") != websocket::accept_key(key)) {
    throw Error{Code::unavailable,
                "the answer to an exec is no WebSocket handshake; a proxy in front of the "
                "Kubernetes API server must let WebSockets through"};
  }
  if (const std::string_view chosen = response.header("sec-websocket-protocol");
      chosen != v5 && chosen != v4) {
    throw Error{Code::unsupported, "the Kubernetes API server chose the exec protocol " +
                                       in_quotes(chosen) + "; envhost needs " + v5 + " or " + v4};
  }
}

pollfd ExecStream::poll_request() const {
  const bool has_unsent = queued_bytes() > 0 || owes_input_end_;
  return {stream_ ? stream_->fd() : -1, static_cast<short>(POLLIN | (has_unsent ? POLLOUT : 0)), 0};
}

Clock::time_point ExecStream::next_due() const {
  if (may_hold_more_ && !outcome_) {
    return Clock::now();
  }
  return std::min(next_ping_, give_up_at_.value_or(next_ping_));
}

void ExecStream::advance(std::string& out, std::string& err) {
  if (const Clock::time_point now = Clock::now(); now >= next_ping_) {
    next_ping_ = now + heartbeat_.ping_every;
    owes_ping_ = true;
    // The timeout counts from the ping, so that a caller's own delay is not blamed on the server.
    give_up_at_ = give_up_at_.value_or(now + heartbeat_.longest_silence - heartbeat_.ping_every);
  }
  if (outcome_) {
    return;
  }
  try {
    transmit();
    receive(out, err);
    transmit();
  } catch (const Error& error) {
    end(error.what());
  }
  if (give_up_at_ && Clock::now() >= *give_up_at_) {
    end("the Kubernetes API server has stopped answering");
  }
}

void ExecStream::send(std::string_view bytes) {
  if (takes_input_) {
    input_ += bytes;
  }
}

std::size_t ExecStream::queued_bytes() const {
  return (input_.size() - input_framed_) + (frame_.size() - frame_sent_);
}

void ExecStream::end_input() {
  if (can_end_input_ && takes_input_) {
    takes_input_ = false;
    owes_input_end_ = true;
  }
}

void ExecStream::transmit() {
  try {
    while (can_send_) {
      if (frame_sent_ == frame_.size()) {
        next_frame().swap(frame_);
        frame_sent_ = 0;
      }
      const std::size_t count =
          frame_.empty() ? 0 : stream_->write(std::string_view{frame_}.substr(frame_sent_));
      if (count == 0) {
        return;
      }
      frame_sent_ += count;
    }
  } catch (const http_client::Failure&) {
    // The last output and the status may still be there to read.
    stop_sending();
  }
}

std::string ExecStream::next_frame() {
  if (const std::optional<std::string> ping = channels_.take_ping()) {
    return control_frame(Opcode::pong, *ping);
  }
  if (std::exchange(owes_ping_, false)) {
    return control_frame(Opcode::ping);
  }
  if (!input_.empty()) {
    const auto part = std::string_view{input_}.substr(input_framed_, max_outgoing_bytes - 1);
    std::string message = message_on(Channel::input, part);
    input_framed_ += part.size();
    if (input_framed_ >= input_.size() / 2) {
      input_.substr(std::exchange(input_framed_, 0)).swap(input_);
    }
    return message;
  }
  if (std::exchange(owes_input_end_, false)) {
    return message_on(Channel::close, std::string(1, static_cast<char>(Channel::input)));
  }
  return {};
}

void ExecStream::receive(std::string& out, std::string& err) {
  channels_.feed(std::exchange(early_, {}), out, err);
  may_hold_more_ = true;
  for (std::size_t taken = 0; !channels_.is_closed();) {
    if (taken >= max_bytes_per_advance) {
      return;
    }
    std::array<char, 16 * limits::kib> buffer;  // one TLS record
    const std::optional<std::size_t> count = stream_->read(buffer);
    if (!count) {
      may_hold_more_ = false;
      return;
    }
    if (*count == 0) {
      break;
    }
    give_up_at_.reset();
    taken += *count;
    channels_.feed({buffer.data(), *count}, out, err);
  }
  if (channels_.is_closed() && can_send_ && frame_.empty()) {
    stream_->write(control_frame(Opcode::close));
  }
  end("the connection closed before the command's exit code came");
}

void ExecStream::stop_sending() {
  can_send_ = takes_input_ = owes_input_end_ = false;
  release(input_);
  release(frame_);
  input_framed_ = frame_sent_ = 0;
}

void ExecStream::end(std::string reason) {
  stop_sending();
  stream_.reset();
  give_up_at_.reset();
  outcome_ = channels_.outcome(std::move(reason));
}

}  // namespace envhost::kubernetes
