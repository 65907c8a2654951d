#include "api/proxy_choice.hpp"

#include <arpa/inet.h>

#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <optional>
#include <sstream>

namespace envhost::kubernetes {
namespace {

struct HostAndPort {
  std::string host;
  std::string port;
};

HostAndPort split_port(const std::string& text) {
  if (const std::size_t end = text.find(']'); text.starts_with('[') && end != std::string::npos) {
    return {text.substr(1, end - 1), text.substr(std::min(end + 2, text.size()))};
  }
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || colon != text.rfind(':')) {
    return {text, ""};
  }
  return {text.substr(0, colon), text.substr(colon + 1)};
}

// An address as a text of 32 or 128 binary digits, so that a network is a prefix.
std::optional<std::string> bits_of(const std::string& host) {
  std::array<unsigned char, 16> bytes{};
  const bool is_v4 = ::inet_pton(AF_INET, host.c_str(), bytes.data()) == 1;
  if (!is_v4 && ::inet_pton(AF_INET6, host.c_str(), bytes.data()) != 1) {
    return {};
  }
  std::string bits;
  for (unsigned at = 0; at < (is_v4 ? 32U : 128U); ++at) {
    bits += (bytes[at / 8] & (0x80U >> (at % 8))) != 0 ? '1' : '0';
  }
  return bits;
}

bool is_in_network(const std::string& host, const std::string& network) {
  const std::size_t slash = network.find('/');
  const std::string_view digits = std::string_view{network}.substr(slash + 1);
  std::size_t size = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), size);
  const std::optional<std::string> own = bits_of(host);
  const std::optional<std::string> prefix = bits_of(network.substr(0, slash));
  return problem == std::errc{} && end == digits.end() && own && prefix &&
         own->size() == prefix->size() && size <= own->size() &&
         own->starts_with(prefix->substr(0, size));
}

// `rule` is one item of NO_PROXY.
bool is_exempt(const HostAndPort& server, const std::string& rule) {
  if (rule.find('/') != std::string::npos) {
    return is_in_network(server.host, rule);
  }
  auto [host, port] = split_port(rule);
  if (host.empty() || (!port.empty() && port != server.port)) {
    return false;
  }
  if (const std::optional<std::string> address = bits_of(server.host)) {
    return rule == "*" || address == bits_of(host);
  }
  host.erase(0, host.starts_with("*.") ? 1 : 0);
  return rule == "*" || host == server.host ||
         server.host.ends_with(host.starts_with('.') ? host : '.' + host);
}

}  // namespace

std::string proxy_from_variables(std::string_view server_url, const VariableReader& read) {
  const auto either = [&](const char* upper, const char* lower) {
    const std::string value = read(upper);
    return value.empty() ? read(lower) : value;
  };
  const bool has_tls = server_url.starts_with("https://");
  server_url.remove_prefix(server_url.find("//") + 2);
  HostAndPort server =
      split_port(boost::to_lower_copy(std::string{server_url.substr(0, server_url.find('/'))}));
  if (server.port.empty()) {
    server.port = has_tls ? "443" : "80";
  }
  if (server.host == "localhost") {
    return "";
  }
  std::istringstream rules{"127.0.0.0/8,::1," + either("NO_PROXY", "no_proxy")};
  for (std::string rule; std::getline(rules, rule, ',');) {
    if (is_exempt(server, boost::to_lower_copy(boost::trim_copy(rule)))) {
      return "";
    }
  }
  return has_tls ? either("HTTPS_PROXY", "https_proxy") : either("HTTP_PROXY", "http_proxy");
}

}  // namespace envhost::kubernetes
