#include "server/ui/page.hpp"

#include "server/ui/page_files.hpp"

namespace envhost::server::ui {
namespace {

// With Trusted Types and no policy, the browser refuses every way of turning text into markup.
// Images come as data: URLs, whose origin is not the page's even if one is opened in a tab.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' "
    "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for "
    "'script'; trusted-types 'none'";
constexpr std::int64_t largest_sign_in = 1024;

http::Response file_response(std::string_view name) {
  static const std::map<std::string_view, std::string> types{{"html", "text/html"},
                                                             {"js", "text/javascript"},
                                                             {"css", "text/css"},
                                                             {"svg", "image/svg+xml"}};
  const auto file = page_files().find(name);
  if (file == page_files().end()) {
    throw Error{Code::not_found, "the page has no file " + in_quotes(name)};
  }
  return {200,
          types.at(name.substr(name.rfind('.') + 1)) + "; charset=utf-8",
          std::string{file->second},
          {{"Content-Security-Policy", content_policy},
           {"Cross-Origin-Opener-Policy", "same-origin"},
           {"Cross-Origin-Resource-Policy", "same-origin"},
           {"Referrer-Policy", "same-origin"}}};
}

}  // namespace

bool answer_page(http::Exchange& exchange, http::PageSessions& sessions) {
  const http::RequestHead& head = exchange.head();
  const std::string_view path = head.path();
  if (path != "/ui" && !path.starts_with("/ui/")) {
    return false;
  }
  const bool signs_in = path == "/ui/session";
  if (signs_in ? head.method != "POST" : head.method != "GET" && head.method != "HEAD") {
    const std::string methods = signs_in ? "POST" : "GET, HEAD";
    throw http::HttpError{
        405, Code::unsupported, "this route takes only " + methods, {{"Allow", methods}}};
  }
  if (signs_in) {
    // Anyone may send this, so no large body is read.
    if (http::count_in(head.header("content-length")).value_or(largest_sign_in) >=
        largest_sign_in) {
      throw Error{Code::too_large, "a sign-in's body is the link's code alone, with its length"};
    }
    exchange.send(
        http::json_response(201, json::object{{"token", sessions.redeem(exchange.read_body())}}));
  } else if (path == "/ui") {
    exchange.send({.status = 308, .headers = {{"Location", "ui/"}}});
  } else {
    exchange.send(file_response(path == "/ui/" ? "index.html" : path.substr(4)));
  }
  return true;
}

}  // namespace envhost::server::ui
