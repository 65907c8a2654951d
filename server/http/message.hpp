// Requests' heads and whole responses, as plain data.
#pragma once

#include <envhost/document.hpp>
#include <map>
#include <vector>

namespace envhost::server::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct RequestHead {
  std::string method;
  std::string target;                 // as it was sent
  std::vector<std::string> segments;  // of the path, decoded
  std::map<std::string, std::string, std::less<>> query;
  Headers headers;  // their names in lower case

  [[nodiscard]] std::string_view path() const {
    return std::string_view{target}.substr(0, target.find('?'));
  }
  // Both return an empty view for a missing name. A header's `name` must be in lower case.
  [[nodiscard]] std::string_view header(std::string_view name) const;
  [[nodiscard]] std::string_view parameter(std::string_view name) const;
  // Content-Type in lower case, without its parameters.
  [[nodiscard]] std::string media_type() const;
  // Whether Accept names the type itself. Wildcards do not count.
  [[nodiscard]] bool accepts(std::string_view type) const;

  // Fills in the segments and the query. Throws invalid_argument.
  void split_target();
};

struct Response {
  int status = 200;
  std::string content_type{};
  std::string body{};
  Headers headers{};
};

inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view bytes_type = "application/octet-stream";
inline constexpr std::string_view events_type = "text/event-stream";

template <class Tree>
Response json_response(int status, const Tree& tree) {
  return {status, std::string{json_type}, to_text(tree)};
}

// An empty body is an empty object.
inline json::object object_in(std::string_view body) {
  return body.empty() ? json::object{} : parse_object(body);
}

// An error that carries its own HTTP status and headers.
class HttpError : public Error {
 public:
  HttpError(int http_status, Code code, const std::string& message, Headers headers = {})
      : Error{code, message}, http_status_{http_status}, headers_{std::move(headers)} {}
  HttpError(int http_status, const Error& error) : Error{error}, http_status_{http_status} {}

  [[nodiscard]] int http_status() const { return http_status_; }
  [[nodiscard]] const Headers& headers() const { return headers_; }

 private:
  int http_status_;
  Headers headers_;
};

// Converts the exception in flight. Call it inside a catch block.
HttpError current_http_error();
// The response's body is {code, message}.
Response error_response(const HttpError& failure);

// Leaves a % that starts no escape as it is.
std::string percent_decoded(std::string_view text, bool plus_is_space);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
// Empty unless the text is a whole number from 0 up.
std::optional<std::int64_t> count_in(std::string_view text);

}  // namespace envhost::server::http
