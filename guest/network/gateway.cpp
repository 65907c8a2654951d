#include "guest/network/gateway.hpp"

#include <arpa/inet.h>
#include <linux/netfilter_ipv4.h>
#include <sys/epoll.h>

#include "guest/network/redirection.hpp"
#include "wire/sockets.hpp"

namespace envhost::guest {

Fd Gateway::watched(Fd socket) const {
  epoll_event interest{.events = EPOLLIN, .data = {.fd = socket.get()}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &interest) != 0) {
    throw system_failure("cannot watch the network");
  }
  return socket;
}

void Gateway::open(const wire::RouteNetwork& routes) {
  std::unique_lock lock{mutex_};
  if (!redirected_) {
    constexpr std::uint16_t dns_port = 53;
    epoll_ = Fd::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance");
    resolver_ = watched(wire::bound_socket(
        SOCK_DGRAM, wire::ipv4_endpoint(ntohl(::inet_addr(wire::resolver_address)), dns_port)));
    redirected_ = watched(
        wire::bound_socket(SOCK_STREAM, wire::ipv4_endpoint(INADDR_LOOPBACK, redirect_port)));
  }
  lookups_.clear();
  connections_.clear();
  lock.unlock();
  set_host_ports(routes.host_ports);
}

void Gateway::set_host_ports(const std::vector<std::int64_t>& ports) {
  const std::lock_guard lock{mutex_};
  std::map<std::int64_t, Fd> listeners;
  for (const std::int64_t port : ports) {
    if (!host_ports_.contains(port) && !listeners.contains(port)) {
      listeners[port] =
          watched(wire::bound_socket(SOCK_STREAM, wire::ipv4_endpoint(INADDR_LOOPBACK, port)));
    }
  }
  for (const std::int64_t port : ports) {
    listeners.insert(host_ports_.extract(port));
  }
  host_ports_ = std::move(listeners);
}

wire::NetworkRequest Gateway::await_request(int cancel_fd) {
  for (;;) {
    wire::await_ready(epoll_.get(), POLLIN, cancel_fd);
    const std::lock_guard lock{mutex_};
    if (epoll_event ready{}; ::epoll_wait(epoll_.get(), &ready, 1, 0) == 1) {
      const int fd = ready.data.fd;
      if (auto request = fd == resolver_.get() ? receive_lookup() : accept_from(fd)) {
        return std::move(*request);
      }
    }
  }
}

std::optional<wire::NetworkRequest> Gateway::receive_lookup() {
  std::array<char, 512> packet{};
  sockaddr_in sender{};
  socklen_t size = sizeof sender;
  const ssize_t count = ::recvfrom(resolver_.get(), packet.data(), packet.size(), 0,
                                   reinterpret_cast<sockaddr*>(&sender), &size);
  std::optional<DnsQuery> query =
      DnsQuery::parse({packet.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
  if (!query) {
    return {};
  }
  Lookup lookup{std::move(*query), sender};
  const std::string name = lookup.query.name;
  if (name.empty() || !lookup.query.wants_ipv4) {
    send_reply(lookup, name.empty() ? DnsCode::no_such_name : DnsCode::no_error);
  } else if (('.' + name).ends_with(".localhost")) {
    send_reply(lookup, DnsCode::no_error, INADDR_LOOPBACK);
  } else {
    lookups_.emplace(++last_id_, std::move(lookup));
    return wire::NetworkRequest{last_id_, name, 0};
  }
  return {};
}

std::optional<wire::NetworkRequest> Gateway::accept_from(int listener) {
  Fd socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)};
  if (!socket && errno != EAGAIN && errno != ECONNABORTED) {
    throw system_failure("cannot take a connection");
  }
  sockaddr_in meant{};
  socklen_t size = sizeof meant;
  if (::getsockopt(socket.get(), SOL_IP, SO_ORIGINAL_DST, &meant, &size) != 0) {
    return {};
  }
  std::array<char, INET_ADDRSTRLEN> text{};
  const std::uint32_t address = ntohl(meant.sin_addr.s_addr);
  const auto name = names_.find(address);
  wire::probe_when_idle(socket.get());
  connections_.emplace(++last_id_, std::move(socket));
  return wire::NetworkRequest{last_id_,
                              name != names_.end() ? name->second
                              : address == INADDR_LOOPBACK
                                  ? "localhost"
                                  : ::inet_ntop(AF_INET, &meant.sin_addr, text.data(), text.size()),
                              std::max<std::int64_t>(ntohs(meant.sin_port), 1)};
}

void Gateway::send_reply(const Lookup& lookup, DnsCode code,
                         std::optional<std::uint32_t> address) const {
  const std::string packet = lookup.query.reply(code, address);
  ::sendto(resolver_.get(), packet.data(), packet.size(), 0,
           reinterpret_cast<const sockaddr*>(&lookup.sender), sizeof lookup.sender);
}

// Once all addresses are given out, the oldest is used again.
std::uint32_t Gateway::address_for(const std::string& name) {
  constexpr std::uint32_t most_names = 65'000;
  const auto [known, is_new] = addresses_.try_emplace(name);
  if (is_new) {
    known->second = first_made_up_address + (names_made_++ % most_names);
    addresses_.erase(std::exchange(names_[known->second], name));
  }
  return known->second;
}

void Gateway::answer_lookup(const wire::AnswerLookup& answer) {
  const std::lock_guard lock{mutex_};
  const auto held = lookups_.extract(answer.id);
  if (held && answer.outcome == wire::LookupOutcome::found) {
    send_reply(held.mapped(), DnsCode::no_error, address_for(held.mapped().query.name));
  } else if (held) {
    const bool is_missing = answer.outcome == wire::LookupOutcome::missing;
    send_reply(held.mapped(), is_missing ? DnsCode::no_such_name : DnsCode::server_failure);
  }
}

Fd Gateway::take_connection(std::int64_t id) {
  const std::lock_guard lock{mutex_};
  const auto held = connections_.extract(id);
  return held ? std::move(held.mapped()) : throw Error{Code::not_found, "the connection has gone"};
}

}  // namespace envhost::guest
