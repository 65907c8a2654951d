#include "http/client.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <envhost/variable.hpp>

#include "http/transfer.hpp"

namespace envhost::http_client {
namespace {

constexpr std::size_t most_idle_handles = 4;

namespace http = boost::beast::http;

constexpr std::uint32_t max_upgrade_head_bytes = 256 * limits::kib;

Failure broken(const std::string& reason) { return {reason, Failure::Cause::other, true}; }

class CurlStream : public Stream {
 public:
  CurlStream(const Options& options, const Request& request) {
    Transfer{handles_, options, request}.connect();
    curl_easy_getinfo(handles_.easy(), CURLINFO_ACTIVESOCKET, &socket_);
  }

  [[nodiscard]] int fd() const override { return socket_; }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    std::size_t count = 0;
    const CURLcode code = curl_easy_recv(handles_.easy(), buffer.data(), buffer.size(), &count);
    return made_progress(code) ? std::optional{count} : std::nullopt;
  }

  std::size_t write(std::string_view bytes) override {
    std::size_t count = 0;
    const CURLcode code = curl_easy_send(handles_.easy(), bytes.data(), bytes.size(), &count);
    return made_progress(code) ? count : 0;
  }

 private:
  static bool made_progress(CURLcode code) {
    if (code != CURLE_OK && code != CURLE_AGAIN) {
      throw broken("the connection was lost");
    }
    return code == CURLE_OK;
  }

  Handles handles_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
};

std::string message_of(const Request& request, std::string_view protocol) {
  require_one_line(request.method, "a method");
  const Url url{request.url};
  std::string head = request.method + ' ' + url.target() + " HTTP/1.1\r\nHost: " + url.authority() +
                     "\r\nUser-Agent: envhost"
                     "\r\nConnection: Upgrade\r\nUpgrade: " +
                     std::string{protocol} + "\r\n";
  for (const auto& [name, value] : request.headers) {
    require_one_line(name + value, "the header " + in_quotes(name));
    head += name + ": " + value + "\r\n";
  }
  if (!request.body.empty()) {
    head += "Content-Length: " + std::to_string(request.body.size()) + "\r\n";
  }
  return head + "\r\n" + std::string{request.body};
}

void await(const Stream& stream, short events, const Request& request) {
  std::array<pollfd, 2> fds{{{stream.fd(), events, 0}, {request.cancel_fd, POLLIN, 0}}};
  if (!poll_until(fds, request.deadline)) {
    throw Failure{"no answer came in time", Failure::Cause::timeout, true};
  }
  if (fds[1].revents != 0) {
    throw Error{Code::cancelled, "the call was cancelled"};
  }
}

Upgraded read_response(std::unique_ptr<Stream> stream, const Request& request) {
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.header_limit(max_upgrade_head_bytes);
  parser.body_limit(request.max_body_bytes);
  std::string unparsed;
  const auto has_switched = [&] {
    const unsigned status = parser.is_header_done() ? parser.get().result_int() : 0;
    return status == 101 || (status == 200 && request.upgrades_on_200 && parser.need_eof());
  };
  while (!parser.is_done() && !has_switched()) {
    std::array<char, 4096> buffer;
    const std::optional<std::size_t> count = stream->read(buffer);
    boost::system::error_code problem;
    if (!count) {
      await(*stream, POLLIN, request);
    } else if (*count > 0) {
      unparsed.append(buffer.data(), *count);
      unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), problem));
    } else if (parser.is_header_done()) {
      parser.put_eof(problem);
    } else {
      throw broken("the connection closed before the answer was complete");
    }
    if (problem && problem != http::error::need_more) {
      throw broken("the answer is not valid HTTP: " + problem.message());
    }
    if (unparsed.size() > max_upgrade_head_bytes) {
      throw broken("the answer's headers are over 256 KiB");
    }
  }
  Response response{.status = static_cast<int>(parser.get().result_int())};
  for (const auto& field : parser.get()) {
    response.headers.emplace_back(boost::to_lower_copy(std::string{field.name_string()}),
                                  field.value());
  }
  response.body = std::move(parser.get().body());
  if (!has_switched()) {
    return {std::move(response), nullptr};
  }
  response.body += unparsed;
  return {std::move(response), std::move(stream)};
}

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found != headers.end() ? std::string_view{found->second} : std::string_view{};
}

Client::Client(Options options) : options_{std::move(options)} {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (options_.ca_file.empty()) {
      options_.ca_file = variable(name).value_or("");
    }
  }
}

Client::~Client() = default;

Response Client::send(const Request& request) {
  std::unique_ptr<Handles> handles = borrow();
  Response response = Transfer{*handles, options_, request}.run();
  give_back(std::move(handles));
  return response;
}

std::unique_ptr<Handles> Client::borrow() {
  const std::scoped_lock lock{mutex_};
  if (idle_.empty()) {
    return std::make_unique<Handles>();
  }
  std::unique_ptr<Handles> latest = std::move(idle_.back());
  idle_.pop_back();
  return latest;
}

void Client::give_back(std::unique_ptr<Handles> handles) {
  const std::scoped_lock lock{mutex_};
  if (idle_.size() < most_idle_handles) {
    idle_.push_back(std::move(handles));
  }
}

std::string url_escaped(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped{
      curl_easy_escape(nullptr, std::string{text}.c_str(), static_cast<int>(text.size())),
      curl_free};
  return escaped ? escaped.get() : throw std::bad_alloc{};
}

// libcurl cannot hand a connection over after a request, so it only connects, and this function
// writes the request and parses the response itself.
Upgraded Client::upgrade(const Request& request, std::string_view protocol) const {
  const std::string message = message_of(request, protocol);
  auto stream = std::make_unique<CurlStream>(options_, request);
  for (std::string_view unsent = message; !unsent.empty();) {
    await(*stream, POLLOUT, request);
    unsent.remove_prefix(stream->write(unsent));
  }
  return read_response(std::move(stream), request);
}

}  // namespace envhost::http_client
