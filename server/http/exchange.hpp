// One request and its answer, as a route sees them.
#pragma once

#include <envhost/call.hpp>

#include "host/core/any_of.hpp"
#include "server/http/admission.hpp"
#include "server/http/request_reader.hpp"
#include "server/http/responder.hpp"

namespace envhost::host::http {

// What all connections share. It outlives them.
struct Surroundings {
  const service::Settings& settings;
  Admission& admission;
  std::atomic<std::int64_t> connections = 0;
  std::atomic<std::int64_t> endless = 0;
  std::atomic<bool> turns_away = false;  // connections close after their answer
};

// Made once for a connection, since making it takes as long as a small call does.
struct Cancellation {
  explicit Cancellation(int socket) : or_gone{{flag.fd(), EPOLLIN}, {socket, EPOLLRDHUP}} {}

  Flag flag;
  AnyOf or_gone;
};

// For the connection's own thread, unless a function says otherwise.
class Exchange {
 public:
  Exchange(Surroundings& around, Socket& socket, RequestReader& reader,
           const Cancellation& cancellation, RequestHead head);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  [[nodiscard]] const RequestHead& head() const { return head_; }
  // Counts it among the calls in flight. It may wait for its turn. Throws busy.
  void admit();

  // All of the body, or its first `size` bytes.
  std::string read_body(std::optional<std::int64_t> size = {});
  // The rest of the body, until the answer is sent. An interactive one may pause for as long as it
  // likes.
  Source& stream_body(bool is_interactive);
  // Why that stream failed, if it did. The layers that it passes through keep only a code.
  [[nodiscard]] const std::optional<Refusal>& body_failure() const { return body_failure_; }

  void send(const Response& response);
  Responder& responder() { return responder_; }
  // Whether the connection can take another request.
  [[nodiscard]] bool leaves_connection_usable();

  // Readable once cancel() was called, and for the first also once the client has gone.
  [[nodiscard]] int cancel_fd() const { return cancellation_.or_gone.fd(); }
  [[nodiscard]] int own_cancel_fd() const { return cancellation_.flag.fd(); }
  // These are for any thread.
  void cancel();
  // An exchange with no end of its own is cancelled as soon as a drain begins. Throws busy.
  void mark_endless();
  [[nodiscard]] bool is_endless() const { return is_endless_; }

 private:
  class BodySource;

  void begin_body(std::int64_t limit, const char* setting);

  Surroundings& around_;
  Socket& socket_;
  RequestReader& reader_;
  RequestHead head_;
  const Cancellation& cancellation_;
  Responder responder_;
  std::unique_ptr<Source> source_;
  std::optional<Refusal> body_failure_;
  std::int64_t held_bytes_ = 0;
  bool body_has_begun_ = false;
  bool is_admitted_ = false;
  std::atomic<bool> was_cancelled_ = false;
  std::atomic<bool> is_endless_ = false;
};

}  // namespace envhost::host::http
