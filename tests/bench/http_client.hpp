// A blocking HTTP/1.1 client on one kept connection to a port on loopback.
#pragma once

#include <envhost/call.hpp>
#include <envhost/fd.hpp>
#include <functional>
#include <string>

namespace envhost::bench {

class HttpClient {
 public:
  // `credentials` is a header line, without its end.
  HttpClient(std::uint16_t port, std::string credentials)
      : port_{port}, credentials_{std::move(credentials)} {}

  // Throws unless the answer has that status. It never repeats a request.
  json::object request(std::string_view method, const std::string& path, const json::object& body,
                       unsigned status = 200);
  std::string request_text(std::string_view method, const std::string& path,
                           const json::object& body = {}, unsigned status = 200);
  // These two hold little of the body at a time. The first returns its size.
  std::size_t download(const std::string& path);
  void upload(const std::string& path, int source, std::size_t size);

  // From the first byte sent to the last one received.
  [[nodiscard]] double last_call_ms() const { return last_call_ms_; }

 private:
  // Each piece of the answer's body goes to `take`. `send_body` follows the head.
  void exchange(const std::string& line, const std::string& rest_of_request, unsigned status,
                const std::function<void(int socket)>& send_body,
                const std::function<void(std::string_view)>& take);

  std::uint16_t port_;
  std::string credentials_;
  Fd socket_;
  double last_call_ms_ = 0;
};

}  // namespace envhost::bench
