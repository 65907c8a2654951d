#include "http_client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "benchmark.hpp"

namespace envhost::bench {
namespace {

namespace http = boost::beast::http;
using Response = http::response<http::string_body>;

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

Response read_response(int socket) {
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  std::string unread;
  std::array<char, 65536> buffer;
  while (!parser.is_done()) {
    const std::size_t count = read_some(socket, buffer);
    if (count == 0) {
      throw Error{Code::unavailable, "the server closed the connection without an answer"};
    }
    unread.append(buffer.data(), count);
    boost::system::error_code problem;
    unread.erase(0, parser.put(boost::asio::buffer(unread), problem));
    if (problem && problem != http::error::need_more) {
      throw Error{Code::internal, "the server's answer is not HTTP: " + problem.message()};
    }
  }
  return parser.release();
}

}  // namespace

json::object HttpClient::request(std::string_view method, const std::string& path,
                                 const json::object& body, unsigned status) {
  const std::string text = request_text(method, path, body, status);
  return text.empty() ? json::object{} : parse_object(text);
}

std::string HttpClient::request_text(std::string_view method, const std::string& path,
                                     const json::object& body, unsigned status) {
  // Only a sound connection is put back, and the server may have closed an idle one.
  Fd socket = std::move(socket_);
  if (!socket || is_readable(socket.get())) {
    socket = connect_to(port_);
  }
  const std::string line = std::string{method} + ' ' + path;
  const std::string content = body.empty() ? "" : to_text(body);
  const std::string text =
      line + " HTTP/1.1\r\nHost: 127.0.0.1:" + std::to_string(port_) + "\r\n" + credentials_ +
      "\r\nContent-Type: application/json\r\nContent-Length: " + std::to_string(content.size()) +
      "\r\n\r\n" + content;
  Response response;
  last_call_ms_ = time_ms([&] {
    write_all(socket.get(), text);
    response = read_response(socket.get());
  });
  if (response.keep_alive()) {
    socket_ = std::move(socket);
  }
  if (response.result_int() != status) {
    throw Error{Code::internal, line + " was answered with " +
                                    std::to_string(response.result_int()) + ' ' + response.body()};
  }
  return std::move(response.body());
}

}  // namespace envhost::bench
