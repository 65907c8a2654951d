#include "container/ports.hpp"

#include <arpa/inet.h>

#include <charconv>

#include "text/json_path.hpp"

namespace envhost::docker {
namespace {

bool can_publish(const Settings& settings) {
  const std::string network = settings.network.value_or("");
  return network != "none" && network != "host" && !network.starts_with("container:");
}

// `key` is like "8080", "0.0.0.0:8080" or "[::1]:8080". The number may be "auto" or "auto-NAME".
PublishedPort parse_port(const std::string& key, std::int64_t container_port) {
  const std::size_t colon = key.rfind(':');
  std::string address = colon == std::string::npos ? loopback : key.substr(0, colon);
  std::erase_if(address, [](char c) { return c == '[' || c == ']'; });
  const std::string_view number = std::string_view{key}.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, problem] = std::from_chars(number.begin(), number.end(), port);
  const bool is_port = (problem == std::errc{} && end == number.end()) || number == "auto" ||
                       number.starts_with("auto-");
  in6_addr parsed{};
  if (!is_port ||
      ::inet_pton(contains(address, ":") ? AF_INET6 : AF_INET, address.c_str(), &parsed) != 1) {
    throw Error{Code::invalid_argument, "[docker] ports: " + in_quotes(key) +
                                            " is not a host port; write it like 8080, " +
                                            "\"0.0.0.0:8080\" or auto"};
  }
  return {port, container_port, address};
}

}  // namespace

void check_can_publish(const Settings& settings) {
  if (!can_publish(settings)) {
    throw Error{Code::invalid_argument, "no port can be published on the network " +
                                            in_quotes(settings.network.value_or("")) +
                                            "; choose another network, or ask for no ports"};
  }
}

Ports configured_ports(const Settings& settings) {
  Ports ports;
  for (const auto& [key, container_port] : settings.ports) {
    check_can_publish(settings);
    ports.push_back(parse_port(key, container_port));
  }
  return ports;
}

Ports with_common_port(Ports ports, const Settings& settings, bool on_same_host_port) {
  const auto has = [&](auto side) {
    return std::ranges::find(ports, common_port, side) != ports.end();
  };
  if (settings.expose_common_ports.value_or(!settings.is_served) && can_publish(settings) &&
      !has(&PublishedPort::container_port)) {
    const bool same = on_same_host_port && !has(&PublishedPort::host_port);
    ports.push_back({same ? common_port : 0, common_port, loopback});
  }
  return ports;
}

bool seems_free(std::int64_t port) {
  const Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

std::optional<std::int64_t> port_in_use(const std::string& error_text, const Ports& ports) {
  const Keys wordings{"already allocated", "already in use", "failed to bind host port",
                      "orts are not available"};
  if (std::ranges::none_of(wordings,
                           [&](std::string_view part) { return contains(error_text, part); })) {
    return {};
  }
  for (const PublishedPort& port : ports) {
    const std::string named = ':' + std::to_string(port.host_port);
    if (port.host_port != 0 &&
        (contains(error_text, named + ' ') || contains(error_text, named + ':') ||
         contains(error_text, named + '/'))) {
      return port.host_port;
    }
  }
  return 0;
}

}  // namespace envhost::docker
