#include "http_client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <boost/beast/http/parser.hpp>
#include <cstring>

#include "benchmark.hpp"

namespace envhost::bench {
namespace {

namespace http = boost::beast::http;

Fd connect_to(std::uint16_t port) {
  Fd socket = Fd::checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket");
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw system_failure("cannot reach the server");
  }
  return socket;
}

// Hands on the body where it lies, so that the client adds no copy to what is measured.
struct PassedBody {
  using value_type = std::function<void(std::string_view)>;

  // NOLINTNEXTLINE(readability-identifier-naming): Beast's name
  struct reader {
    reader(const auto& /*head*/, const value_type& given) : take{given} {}
    static void init(const auto& /*size*/, boost::system::error_code& problem) { problem = {}; }
    static void finish(boost::system::error_code& problem) { problem = {}; }

    std::size_t put(boost::asio::const_buffer bytes, boost::system::error_code& problem) const {
      problem = {};
      take({static_cast<const char*>(bytes.data()), bytes.size()});
      return bytes.size();
    }

    const value_type& take;
  };
};

void read_response(int socket, http::response_parser<PassedBody>& parser) {
  parser.eager(true);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  std::array<char, 131072> buffer;
  for (std::size_t held = 0; !parser.is_done();) {
    const std::size_t count = read_some(socket, std::span{buffer}.subspan(held));
    if (count == 0) {
      throw Error{Code::unavailable, "the server closed the connection without an answer"};
    }
    boost::system::error_code problem;
    const std::size_t used = parser.put(boost::asio::buffer(buffer.data(), held + count), problem);
    if (problem && problem != http::error::need_more) {
      throw Error{Code::internal, "the server's answer is not HTTP: " + problem.message()};
    }
    held += count - used;
    std::memmove(buffer.data(), buffer.data() + used, held);
  }
}

std::string head_for_body(std::string_view type, std::size_t size) {
  return "Content-Type: " + std::string{type} + "\r\nContent-Length: " + std::to_string(size) +
         "\r\n\r\n";
}

}  // namespace

json::object HttpClient::request(std::string_view method, const std::string& path,
                                 const json::object& body, unsigned status) {
  const std::string text = request_text(method, path, body, status);
  return text.empty() ? json::object{} : parse_object(text);
}

std::string HttpClient::request_text(std::string_view method, const std::string& path,
                                     const json::object& body, unsigned status) {
  const std::string content = body.empty() ? "" : to_text(body);
  std::string answer;
  exchange(std::string{method} + ' ' + path,
           head_for_body("application/json", content.size()) + content, status, {},
           [&](std::string_view piece) { answer += piece; });
  return answer;
}

std::size_t HttpClient::download(const std::string& path) {
  std::size_t size = 0;
  exchange("GET " + path, "\r\n", 200, {}, [&](std::string_view piece) { size += piece.size(); });
  return size;
}

void HttpClient::upload(const std::string& path, int source, std::size_t size) {
  const auto send_body = [&](int socket) {
    std::array<char, 131072> buffer;
    while (const std::size_t count = read_some(source, buffer)) {
      write_all(socket, {buffer.data(), count});
    }
  };
  exchange("PUT " + path, head_for_body("application/octet-stream", size), 200, send_body,
           [](std::string_view) {});
}

void HttpClient::exchange(const std::string& line, const std::string& rest_of_request,
                          unsigned status, const std::function<void(int socket)>& send_body,
                          const std::function<void(std::string_view)>& take) {
  // Only a sound connection is put back, and the server may have closed an idle one.
  Fd socket = std::move(socket_);
  if (!socket || is_readable(socket.get())) {
    socket = connect_to(port_);
  }
  const std::string text = line + " HTTP/1.1\r\nHost: 127.0.0.1:" + std::to_string(port_) + "\r\n" +
                           credentials_ + "\r\n" + rest_of_request;
  http::response_parser<PassedBody> parser;
  std::string complaint;
  parser.get().body() = [&](std::string_view piece) {
    if (parser.get().result_int() == status) {
      take(piece);
    } else {
      complaint += piece;
    }
  };
  last_call_ms_ = time_ms([&] {
    write_all(socket.get(), text);
    if (send_body) {
      send_body(socket.get());
    }
    read_response(socket.get(), parser);
  });
  if (parser.keep_alive()) {
    socket_ = std::move(socket);
  }
  if (const unsigned got = parser.get().result_int(); got != status) {
    throw Error{Code::internal,
                line + " was answered with " + std::to_string(got) + ' ' + complaint};
  }
}

}  // namespace envhost::bench
