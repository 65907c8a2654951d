// Writes the response to one request: whole, or as a stream such as server-sent events. A stream is
// planned first, and its head is held back until its first bytes. Until then the plan can be
// withdrawn, so a call that fails early still gets an error status.
#pragma once

#include <mutex>

#include "server/http/message.hpp"
#include "server/http/socket.hpp"

namespace envhost::server::http {

struct StreamPlan {
  Response head;
  // The heartbeat is sent after each silence of heartbeat_ms, so that proxies keep the connection.
  std::string heartbeat{};
  std::int64_t heartbeat_ms = 15'000;
  // After this much silence, the head is sent even though there are no bytes yet.
  std::optional<std::int64_t> begin_after_ms{};
  // How long a write may wait for the client, in place of client_timeout.
  std::optional<std::int64_t> stall_ms{};
};

// Safe from many threads. Once a write has failed, all later ones do.
class Responder {
 public:
  struct Options {
    std::int64_t stall_ms;
    int cancel_fd = -1;
    bool takes_chunks = true;
    bool wants_body = true;
  };

  Responder(Socket& socket, const Options& options) : socket_{socket}, options_{options} {}

  void send(const Response& response, bool then_close);
  void send_continue();
  // Adds these to whatever response is sent. Call it before any.
  void add_headers(Headers headers) { common_headers_ = std::move(headers); }

  // Sends a part of another server's response as it is. The connection ends after it.
  void relay(int status, std::string_view bytes);
  // Says that such a response has not ended yet, and that only a close will mark its end.
  void set_open_ended(bool is_open_ended);

  void plan_stream(StreamPlan plan);
  void write(std::string_view bytes);
  void finish_stream(std::string_view last_bytes = {});
  // True if nothing has gone out, so that send() can still be used.
  bool withdraw_stream();
  // Sends a heartbeat if one is due and the socket can take it without waiting.
  void tick();

  // 0 until the head has gone out.
  [[nodiscard]] int status() const;
  // Whether another answer can follow on the connection.
  [[nodiscard]] bool can_keep_alive() const;
  // Whether the response was cut short, but a clean close would look like its proper end.
  [[nodiscard]] bool close_would_hide_truncation() const;

 private:
  void write_chunk(std::string_view bytes, bool is_last);
  void put(std::string_view bytes);

  Socket& socket_;
  Headers common_headers_;
  Options options_;
  mutable std::mutex mutex_;
  std::optional<StreamPlan> plan_;
  Clock::time_point last_write_;
  int status_ = 0;
  bool is_complete_ = false;
  bool closes_ = false;
  std::optional<bool> is_open_ended_;  // of a relayed response
  bool is_broken_ = false;
};

// Until the stream begins, a failure can still be answered with its own status.
inline StreamPlan event_stream_plan(Headers headers = {}) {
  return {.head = {.content_type = std::string{events_type}, .headers = std::move(headers)},
          .heartbeat = ":\n\n",
          .begin_after_ms = 1000};
}

// `data` is JSON, which has no line break.
inline std::string event_text(std::string_view name, std::string_view data) {
  std::string text = "event: ";
  text.reserve(name.size() + data.size() + 32);
  std::ranges::copy_if(name, std::back_inserter(text),
                       [](unsigned char letter) { return letter >= ' '; });
  return text.append("\ndata: ").append(data).append("\n\n");
}

}  // namespace envhost::server::http
