// HTTP/1.1 for plugins, over libcurl. It follows no redirect and repeats nothing unasked.
#pragma once

#include <envhost/call.hpp>
#include <envhost/limits.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace envhost::http_client {

// An upgraded connection, for one thread at a time. It never waits, and throws Failure if broken.
class Stream {
 public:
  virtual ~Stream() = default;

  [[nodiscard]] virtual int fd() const = 0;
  // Returns 0 at the end. TLS may hold bytes that poll cannot see, so read until nothing comes.
  virtual std::optional<std::size_t> read(std::span<char> buffer) = 0;
  // Returns the count written. TLS needs the rest offered again unchanged, at the same address.
  virtual std::size_t write(std::string_view bytes) = 0;
};

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
  int status = 0;
  Headers headers;   // names are in lower case
  std::string body;  // empty if the request had an on_body

  // The value of the first header with this lower-case name, or empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const;
  [[nodiscard]] bool succeeded() const { return status / 100 == 2; }
};

enum class Wanted : std::uint8_t {
  more,
  enough,  // ends the request without an error, and closes its connection
};

// A request borrows its body and source. If the source or a callback throws, send() rethrows.
struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers{};
  std::string_view body{};
  // Sent after `body`, in chunks, while the response is already coming in.
  Source* source = nullptr;
  // Allows a resend if a reused connection dies before any answer. Ignored with a source.
  bool is_repeatable = false;
  // For upgrade(): a 200 whose body has no stated end counts as a 101.
  bool upgrades_on_200 = false;

  std::function<void(const Response&)> on_head{};
  std::function<Wanted(std::string_view)> on_body{};
  std::size_t max_body_bytes = 16 * limits::mib;  // of a body that is collected

  Deadline deadline{};
  std::optional<std::int64_t> max_silence_ms{};  // with nothing from the server
  int cancel_fd = -1;
};

// No complete response came. The message is only the reason, so the caller adds the server's name.
class Failure : public Error {
 public:
  enum class Cause : std::uint8_t { unreachable, certificate, own_certificate, timeout, other };

  Failure(const std::string& reason, Cause cause, bool was_sent, bool has_address = true)
      : Error{Code::unavailable, reason},
        cause_{cause},
        was_sent_{was_sent},
        has_address_{has_address} {}

  [[nodiscard]] Cause cause() const { return cause_; }
  // False only if the server cannot have seen any of the request.
  [[nodiscard]] bool was_sent() const { return was_sent_; }
  // False if the server's name led to nothing that could be connected to.
  [[nodiscard]] bool has_address() const { return has_address_; }

 private:
  Cause cause_;
  bool was_sent_;
  bool has_address_;
};

struct Options {
  // The only authorities to trust. If empty, CURL_CA_BUNDLE, SSL_CERT_FILE or else the system's.
  std::string ca_file{};
  // How long an idle connection is reused. Servers tend to wait longer, so a request seldom meets a
  // closing connection. A client whose requests are all repeatable can afford more.
  long reuse_within_seconds = 15;

  std::string ca_pem{};  // in place of ca_file
  bool trusts_any_server = false;
  std::string server_name{};  // what the server's certificate must name, if not the URL's host
  std::string certificate_pem{};
  std::string key_pem{};
  std::string proxy{};  // for every host, whatever the variables say
  bool ignores_proxy_variables = false;

  // Replaces the URL's host and port. A leading zero byte marks an abstract socket name.
  std::string unix_socket{};
  // Called when a request has its connection, before anything is sent. It may throw.
  std::function<void()> on_connected{};
};

struct Upgraded {
  Response response;               // after 101, its body is the new protocol's first bytes
  std::unique_ptr<Stream> stream;  // only after 101
};

class Handles;

// Safe from many threads. Proxies come from the usual variables, but never for loopback.
class Client {
 public:
  explicit Client(Options options = {});
  ~Client();

  // Returns a response of any status. Throws Failure, or Error if invalid or cancelled.
  Response send(const Request& request);
  // Asks for another protocol, on a connection of its own. The request has no source or callback.
  [[nodiscard]] Upgraded upgrade(const Request& request, std::string_view protocol) const;

 private:
  std::unique_ptr<Handles> borrow();
  void give_back(std::unique_ptr<Handles> handles);

  Options options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Handles>> idle_;
};

// Percent-encodes one part of a path or query.
std::string url_escaped(std::string_view text);

}  // namespace envhost::http_client
