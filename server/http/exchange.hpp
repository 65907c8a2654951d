// One request and its response as a route sees them, and the limits that all requests share.
#pragma once

#include <condition_variable>
#include <envhost/call.hpp>
#include <mutex>

#include "host/core/any_of.hpp"
#include "server/fleet/access.hpp"
#include "server/fleet/descriptor_budget.hpp"
#include "server/http/request_reader.hpp"
#include "server/http/responder.hpp"

namespace envhost::server::http {

// Limits the calls in flight and the memory that request bodies take. Safe from many threads.
class Admission {
 public:
  Admission(const Settings& settings, const DescriptorBudget& budget)
      : max_calls_{settings.max_calls}, budget_{budget} {}

  // Whether the limit of open files, and not the operator, set max_connections.
  [[nodiscard]] bool is_short_of_descriptors() const { return budget_.limits_connections(); }

  // Waits while too few descriptors are free. Throws busy, or cancelled once `has_given_up` is
  // true.
  void admit_call(const std::atomic<std::int64_t>& connections,
                  const std::function<bool()>& has_given_up);
  void release_call();
  [[nodiscard]] std::int64_t calls() const;

  // Accounts for a body that is kept in memory. Throws busy.
  void hold_bytes(std::int64_t bytes);
  void release_bytes(std::int64_t bytes);

 private:
  std::int64_t max_calls_;
  const DescriptorBudget& budget_;

  mutable std::mutex mutex_;
  std::condition_variable call_ended_;
  std::int64_t running_ = 0;
  std::int64_t waiting_ = 0;
  std::int64_t bytes_ = 0;
};

// The state that all connections share. It outlives them.
struct ServerState {
  const Settings& settings;
  Admission& admission;
  std::atomic<std::int64_t> connections = 0;
  std::atomic<std::int64_t> endless = 0;
  std::atomic<bool> closes_after_response = false;  // set during a drain, or at the limit
};

// A connection makes this once, since making the descriptors takes as long as a small call.
struct Cancellation {
  explicit Cancellation(int socket) : or_gone{{flag.fd(), EPOLLIN}, {socket, EPOLLRDHUP}} {}

  Flag flag;
  host::AnyOf or_gone;
};

// For the connection's own thread, unless a function says otherwise.
class Exchange {
 public:
  Exchange(ServerState& shared, Socket& socket, RequestReader& reader,
           const Cancellation& cancellation, RequestHead head);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  [[nodiscard]] const RequestHead& head() const { return head_; }
  // Whose request it is. Set it once the token has been checked.
  [[nodiscard]] const Access& access() const { return access_.value(); }
  void grant(Access access) { access_ = std::move(access); }
  // Counts this request among the calls in flight, which may mean waiting. Throws busy.
  void admit();

  // Reads all of the body, or its first `size` bytes.
  std::string read_body(std::optional<std::int64_t> size = {});
  enum class Body : std::uint8_t {
    upload,       // is needed whole
    input,        // may be left unread, so the answer does not wait for a silent client
    interactive,  // likewise, and has no timeout
  };
  // Streams the rest of the body until the response is sent.
  Source& stream_body(Body kind);
  // Why the body's stream failed. The layers that the error passes through keep only its code.
  [[nodiscard]] const std::optional<HttpError>& body_failure() const { return body_failure_; }

  // Reads what the client sends after a 101 response, however long that takes. Any one thread may.
  std::size_t read_upgraded(std::span<char> buffer, int cancel_fd) {
    return socket_.read(buffer, {}, cancel_fd);
  }

  void send(const Response& response);
  Responder& responder() { return responder_; }
  // Whether the connection can take another request.
  [[nodiscard]] bool leaves_connection_usable();

  // Both are readable after cancel(). cancel_fd() is also readable once the client has gone.
  [[nodiscard]] int cancel_fd() const { return cancellation_.or_gone.fd(); }
  [[nodiscard]] int own_cancel_fd() const { return cancellation_.flag.fd(); }
  // Any thread may call the next three functions.
  void cancel();
  // An exchange with no end of its own is cancelled as soon as a drain begins. Throws busy.
  void mark_endless();
  [[nodiscard]] bool is_endless() const { return is_endless_; }

 private:
  class BodySource;

  void begin_body(std::int64_t limit, const char* setting);

  ServerState& shared_;
  Socket& socket_;
  RequestReader& reader_;
  RequestHead head_;
  std::optional<Access> access_;
  const Cancellation& cancellation_;
  Responder responder_;
  std::unique_ptr<Source> source_;
  std::optional<HttpError> body_failure_;
  std::int64_t held_bytes_ = 0;
  bool body_has_begun_ = false;
  bool is_admitted_ = false;
  std::atomic<bool> was_cancelled_ = false;
  std::atomic<bool> is_endless_ = false;
};

}  // namespace envhost::server::http
