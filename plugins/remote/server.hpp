// An envhost serve, as its client sees it: the address, the token, and its failures in words.
#pragma once

#include <envhost/plugin.hpp>

#include "http/client.hpp"
#include "settings.hpp"

namespace envhost::remote {

class Server {
 public:
  Server(const Settings& settings, const Setup& setup);

  // The request's `url` is a path, like /v1/environments. Any status is an answer.
  http_client::Response send(http_client::Request request);
  // The JSON of a good answer. Throws the error that any other stands for.
  [[nodiscard]] Document result_of(http_client::Response response) const;
  // Both, for a request that has no streams.
  Document ask(http_client::Request request) { return result_of(send(std::move(request))); }

  // "the server at URL"
  [[nodiscard]] std::string name() const { return "the server at " + url_; }

 private:
  [[nodiscard]] Error in_words(const http_client::Failure& failure, bool is_harmless) const;

  std::string url_;
  std::string token_;
  http_client::Client client_;
};

// From the server's {code, message, details}. Nothing if the text is not that.
std::optional<Error> error_in(std::string_view text);

}  // namespace envhost::remote
