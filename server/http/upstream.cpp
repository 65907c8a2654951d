#include "server/http/upstream.hpp"

#include <envhost/streams.hpp>
#include <sstream>
#include <thread>

#include "wire/sockets.hpp"

namespace envhost::server::http {
namespace {

std::string request_text(const RequestHead& request, bool is_upgrade) {
  constexpr std::array<std::string_view, 5> own_headers{"connection", "expect", "keep-alive",
                                                        "proxy-connection", "te"};
  std::string text = request.method + ' ' + request.target + " HTTP/1.1\r\n";
  for (const auto& [name, value] : request.headers) {
    if (std::ranges::count(own_headers, name) == 0) {
      text.append(name).append(": ").append(value).append("\r\n");
    }
  }
  return text + (is_upgrade ? "connection: Upgrade\r\n\r\n" : "connection: close\r\n\r\n");
}

// The request goes out on one thread while the answer comes in on another.
class Relay final : public Sink {
 public:
  Relay(Exchange& exchange, const RequestHead& request)
      : exchange_{exchange},
        request_{request},
        body_{exchange.stream_body(Exchange::Body::interactive)} {}

  ~Relay() override { ended_.raise(); }

  [[nodiscard]] int request_fd() const { return ends_.first.get(); }
  [[nodiscard]] bool has_answer() const { return status_ != 0; }
  [[nodiscard]] bool is_upgrade() const { return !request_.header("upgrade").empty(); }

  void write(Channel channel, std::string_view bytes) override {
    if (channel == Channel::stderr_data) {
      exchange_.responder().set_open_ended(false);
      ended_.raise();
    } else if (channel == Channel::data && has_answer()) {
      exchange_.responder().relay(status_, bytes);
    } else if (channel == Channel::data) {
      take_head(bytes);
    }
  }

 private:
  // Interim answers are dropped, since the final one must be the one that closes the connection.
  void take_head(std::string_view bytes) {
    constexpr std::size_t longest = 64 * 1024;
    for (start_.append(bytes); !has_answer();) {
      const std::size_t end = std::min(start_.find("\n\r\n"), start_.find("\n\n"));
      const std::int64_t status =
          end > 11 && start_.size() > 11 ? count_in(start_.substr(9, 3)).value_or(0) : 0;
      if (!std::string_view{"HTTP/1."}.starts_with(start_.substr(0, 7)) ||
          (end == std::string::npos ? start_.size() > longest : status < 100)) {
        throw Error{Code::unavailable, "that port does not speak HTTP; use `envhost forward`"};
      }
      if (end == std::string::npos) {
        return;
      }
      if (status < 200 && (status != 101 || !is_upgrade())) {
        start_.erase(0, start_.find('\n', end + 1) + 1);
      } else {
        status_ = static_cast<int>(status);
        relay_head(end + 1);
      }
    }
  }

  void relay_head(std::size_t size) {
    const bool is_switch = status_ == 101;
    bool has_length = false;
    std::string head;
    for (const std::string_view line : split(std::string_view{start_}.substr(0, size - 1), '\n')) {
      const std::string name = lower_case(line.substr(0, line.find(':')));
      has_length = has_length || name == "content-length" || name == "transfer-encoding";
      if (is_switch || (name != "connection" && name != "keep-alive")) {
        head.append(line) += '\n';
      }
    }
    exchange_.responder().set_open_ended(!has_length);
    exchange_.responder().relay(status_, head + (is_switch ? "" : "Connection: close\r\n") +
                                             std::exchange(start_, {}).substr(size));
    if (is_switch) {
      switched_.raise();
    }
  }

  void send(std::string_view bytes) const {
    wire::send_all(ends_.second.get(), bytes, ended_.fd());
  }

  void send_request() {
    std::array<char, 65536> buffer;
    send(request_text(request_, is_upgrade()));
    const bool is_chunked = !request_.header("transfer-encoding").empty();
    for (std::size_t count = 1; count > 0;) {
      wire::await_ready(body_.ready_fd(), POLLIN, ended_.fd());
      count = body_.read(buffer);
      std::ostringstream size;
      size << std::hex << count << "\r\n";
      send(is_chunked ? size.str().append(buffer.data(), count) + "\r\n"
                      : std::string{buffer.data(), count});
    }
    // Many servers take the end of their input for a client that has gone, so it stays open.
    wire::await_ready(switched_.fd(), POLLIN, ended_.fd());
    while (const std::size_t count = exchange_.read_upgraded(buffer, ended_.fd())) {
      send({buffer.data(), count});
    }
  }

  Exchange& exchange_;
  const RequestHead& request_;
  Source& body_;
  std::pair<Fd, Fd> ends_ = socket_pair();
  Flag switched_;
  Flag ended_;
  std::string start_;
  int status_ = 0;
  std::jthread sender_{[this] {
    try {
      send_request();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one of the two sides has ended
    }
    ::shutdown(ends_.second.get(), SHUT_WR);
  }};
};

}  // namespace

void relay_upstream(Exchange& exchange, const RequestHead& request,
                    const std::function<void(const Call&)>& connect) {
  Relay relay{exchange, request};
  FdSource source{relay.request_fd()};
  try {
    connect({.input = &source, .output = &relay, .cancel_fd = exchange.cancel_fd()});
  } catch (const Error& error) {
    throw error.code() == Code::not_found || error.code() == Code::unavailable
        ? HttpError{502, error}
        : current_http_error();
  }
  if (!relay.has_answer()) {
    throw HttpError{502, Code::unavailable, "the server on that port closed with no answer"};
  }
}

}  // namespace envhost::server::http
