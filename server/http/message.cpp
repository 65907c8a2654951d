#include "server/http/message.hpp"

#include <algorithm>
#include <charconv>
#include <envhost/call.hpp>

namespace envhost::server::http {
namespace {

int status_of(Code code) {
  switch (code) {
    case Code::invalid_argument:
    case Code::unsupported:
      return 400;
    case Code::permission_denied:
    case Code::outside_workspace:
      return 403;
    case Code::not_found:
      return 404;
    case Code::too_large:
      return 413;
    case Code::busy:
      return 429;
    case Code::internal:
      return 500;
    case Code::unavailable:
      return 503;
    default:
      return 409;
  }
}

std::string bare_type(std::string_view text) {
  std::string type = lower_case(text.substr(0, text.find(';')));
  std::erase_if(type, [](char letter) { return letter == ' ' || letter == '\t'; });
  return type;
}

// Invalid UTF-8 is refused, since repaired text would name another file.
std::string decoded_text(std::string_view text, bool plus_is_space) {
  std::string decoded = percent_decoded(text, plus_is_space);
  if (!utf8::is_valid(decoded)) {
    throw Error{Code::invalid_argument, "the URL is not UTF-8 once its escapes are decoded"};
  }
  return decoded;
}

}  // namespace

std::string_view RequestHead::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found != headers.end() ? std::string_view{found->second} : std::string_view{};
}

std::string_view RequestHead::parameter(std::string_view name) const {
  const auto found = query.find(name);
  return found != query.end() ? std::string_view{found->second} : std::string_view{};
}

std::string RequestHead::media_type() const { return bare_type(header("content-type")); }

bool RequestHead::accepts(std::string_view type) const {
  return std::ranges::any_of(split(header("accept"), ','),
                             [type](std::string_view item) { return bare_type(item) == type; });
}

void RequestHead::split_target() {
  // In the absolute form, which proxies get, the target's host overrides the Host header.
  if (target.starts_with("http://") || target.starts_with("https://")) {
    target.erase(0, target.find('/') + 2);
    headers.emplace(headers.begin(), "host", target.substr(0, target.find('/')));
    target.erase(0, target.find('/'));
  }
  if (!target.starts_with('/')) {
    throw Error{Code::invalid_argument, "a request's path must start with a slash"};
  }
  for (const std::string_view segment : split(path().substr(1), '/')) {
    segments.push_back(decoded_text(segment, false));
  }
  const std::size_t start = std::min(path().size() + 1, target.size());
  for (const std::string_view pair : split(std::string_view{target}.substr(start), '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    const std::string name = decoded_text(pair.substr(0, equals), true);
    const std::string_view value = pair.substr(std::min(equals + 1, pair.size()));
    if (!pair.empty() && !query.emplace(name, decoded_text(value, true)).second &&
        name != "label") {
      throw Error{Code::invalid_argument, in_quotes(name) + " is in the query twice; keep one"};
    }
  }
}

HttpError current_http_error() {
  try {
    throw;
  } catch (const HttpError& failure) {
    return failure;
  } catch (...) {
    const Error error = current_error();
    return {status_of(error.code()), error};
  }
}

Response error_response(const HttpError& failure) {
  Response response = json_response(failure.http_status(), to_body(failure));
  response.headers = failure.headers();
  return response;
}

std::string percent_decoded(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = 0;
    const char* digits = text.data() + at + 1;
    if (text[at] == '%' && at + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      at += 2;
    } else {
      decoded += plus_is_space && text[at] == '+' ? ' ' : text[at];
    }
  }
  return decoded;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::optional<std::int64_t> count_in(std::string_view text) {
  std::int64_t count = -1;
  const bool whole = std::from_chars(text.begin(), text.end(), count).ptr == text.end();
  return whole && count >= 0 ? std::optional{count} : std::nullopt;
}

}  // namespace envhost::server::http
