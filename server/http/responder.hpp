// Writes the answer to one request: whole, or as a stream.
#pragma once

#include <mutex>

#include "server/http/message.hpp"
#include "server/http/socket.hpp"

namespace envhost::host::http {

struct StreamPlan {
  Response head;
  // Sent after each silence that long, so that proxies keep the connection.
  std::string heartbeat{};
  std::int64_t heartbeat_ms = 15'000;
  // A stream that has been silent that long begins all the same.
  std::optional<std::int64_t> begin_after_ms{};
  // In place of the usual patience with a reader.
  std::optional<std::int64_t> stall_ms{};
};

// Safe from many threads. Once a write has failed, all later ones do.
class Responder {
 public:
  struct Manner {
    std::int64_t stall_ms;
    int cancel_fd = -1;
    bool takes_chunks = true;
    bool wants_body = true;
  };

  Responder(Socket& socket, const Manner& manner) : socket_{socket}, manner_{manner} {}

  void send(const Response& response, bool then_close);
  void send_continue();

  // The head goes out with the first bytes.
  void plan_stream(StreamPlan plan);
  void write(std::string_view bytes);
  void finish_stream(std::string_view last_bytes = {});
  // True if nothing has gone out, so that send() can still be used.
  bool withdraw_stream();
  // Sends what a silent stream is due, if that needs no waiting.
  void tick();

  // 0 until the head has gone out.
  [[nodiscard]] int status() const;
  // Whether another answer can follow on the connection.
  [[nodiscard]] bool allows_another() const;
  // It was cut short, but a clean close would look like its end.
  [[nodiscard]] bool would_pass_for_whole() const;

 private:
  void write_chunk(std::string_view bytes, bool is_last);
  void put(std::string_view bytes);

  Socket& socket_;
  Manner manner_;
  mutable std::mutex mutex_;
  std::optional<StreamPlan> plan_;
  Clock::time_point last_write_;
  int status_ = 0;
  bool is_complete_ = false;
  bool closes_ = false;
  bool is_broken_ = false;
};

}  // namespace envhost::host::http
