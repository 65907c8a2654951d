// Lets remote clients reach a port inside an environment, with HTTP and WebSockets.
//
// Each port has a host name of its own, PORT-ID.DOMAIN, so that its pages share no origin with the
// API or with each other. E2B's two headers name a port too, and no page can be loaded with those.
#pragma once

#include "server/fleet/fleet.hpp"
#include "server/http/exchange.hpp"
#include "server/http/tokens.hpp"

namespace envhost::server::http {

struct PortLink {
  std::string url;
  std::string token;

  void fields(auto& field) {
    field.required("url", url, "For a browser. It holds the token.");
    field.required("token", token, "Opens this environment's ports, and nothing else.");
  }
};

// Safe from many threads.
class PortProxy {
 public:
  PortProxy(Fleet& fleet, const Settings& settings, const Tokens& tokens)
      : fleet_{fleet}, settings_{settings}, tokens_{tokens} {}

  // Returns false, having done nothing, if the request is not for a port.
  bool answer(Exchange& exchange) const;

  [[nodiscard]] std::string token_for(std::string_view environment) const;
  // What follows "PORT-ID." for the client that sent this request.
  [[nodiscard]] std::string domain_for(const RequestHead& head) const;
  [[nodiscard]] PortLink link_to(const std::string& environment, std::string_view port,
                                 const RequestHead& head) const;

 private:
  struct Target {
    std::string environment;
    std::int64_t port;
    bool has_own_origin;
  };

  [[nodiscard]] std::optional<Target> target_of(const RequestHead& head) const;
  [[nodiscard]] std::string cookie_for(const Target& target) const;
  void check_token(const RequestHead& head, const Target& target) const;
  [[nodiscard]] Headers headers_for(const RequestHead& head, const Target& target) const;

  Fleet& fleet_;
  const Settings& settings_;
  const Tokens& tokens_;
};

}  // namespace envhost::server::http
