#include "dialler.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <cstring>

#include "wire/sockets.hpp"

namespace envhost::network {
namespace {

void add_address(const sockaddr* endpoint, std::vector<Address>& addresses) {
  Address address;
  if (endpoint != nullptr && endpoint->sa_family == AF_INET) {
    address.bytes[10] = address.bytes[11] = 0xFF;
    std::memcpy(&address.bytes[12], &reinterpret_cast<const sockaddr_in*>(endpoint)->sin_addr, 4);
    addresses.push_back(address);
  } else if (endpoint != nullptr && endpoint->sa_family == AF_INET6) {
    std::memcpy(address.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(endpoint)->sin6_addr,
                16);
    addresses.push_back(address);
  }
}

// Returns a socket that is connecting, or an empty one with errno set.
Fd begin_connecting(const Address& address, std::int64_t port) {
  sockaddr_in ipv4 = wire::ipv4_endpoint(0, port);
  sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = ipv4.sin_port};
  std::memcpy(&ipv4.sin_addr, &address.bytes[12], 4);
  std::memcpy(&ipv6.sin6_addr, address.bytes.data(), 16);
  Fd socket{::socket(address.is_ipv4() ? AF_INET : AF_INET6,
                     SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!socket) {
    return {};
  }
  wire::enable_option(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  wire::enable_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  const int outcome =
      address.is_ipv4() ? ::connect(socket.get(), reinterpret_cast<sockaddr*>(&ipv4), sizeof ipv4)
                        : ::connect(socket.get(), reinterpret_cast<sockaddr*>(&ipv6), sizeof ipv6);
  return outcome == 0 || errno == EINPROGRESS ? std::move(socket) : Fd{};
}

}  // namespace

std::vector<Address> Resolver::resolve(const std::string& name) {
  std::unique_lock lock{mutex_};
  std::erase_if(answers_,
                [now = Clock::now()](const auto& one) { return one.second.expiry < now; });
  if (const auto known = answers_.find(name); known != answers_.end()) {
    return known->second.addresses;
  }
  lock.unlock();
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int problem = ::getaddrinfo(name.c_str(), nullptr, &wanted, &found);
  if (problem == EAI_NONAME || problem == EAI_NODATA) {
    return {};
  }
  if (problem != 0) {
    throw Error{Code::unavailable, std::string{"cannot look it up: "} + ::gai_strerror(problem)};
  }
  std::vector<Address> addresses;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    add_address(one->ai_addr, addresses);
  }
  ::freeaddrinfo(found);
  lock.lock();
  answers_[name] = {addresses, Clock::now() + std::chrono::seconds{10}};
  return addresses;
}

// The list is kept for a second, since a machine with many containers has many interfaces.
bool is_own_address(const Address& address) {
  static std::mutex mutex;
  static std::vector<Address> own;
  static Clock::time_point expiry;
  const std::lock_guard lock{mutex};
  if (Clock::now() >= expiry) {
    ifaddrs* found = nullptr;
    if (::getifaddrs(&found) != 0) {
      throw system_failure("cannot list this machine's addresses");
    }
    own.clear();
    for (const ifaddrs* one = found; one != nullptr; one = one->ifa_next) {
      add_address(one->ifa_addr, own);
    }
    ::freeifaddrs(found);
    expiry = Clock::now() + std::chrono::seconds{1};
  }
  return std::ranges::count(own, address.translated()) > 0;
}

Dialled dial(const std::vector<Address>& addresses, std::int64_t port, int cancel_fd) {
  const Deadline deadline = after_ms(30'000);
  std::vector<Dialled> attempts;
  int problem = ETIMEDOUT;
  for (std::size_t next = 0;
       (next < addresses.size() || !attempts.empty()) && Clock::now() < deadline;) {
    if (next < addresses.size()) {
      const Address& address = addresses[next++];
      Fd socket = begin_connecting(address, port);
      if (!socket) {
        problem = errno;
        continue;
      }
      attempts.push_back({std::move(socket), address});
    }
    std::vector<pollfd> fds;
    fds.reserve(attempts.size() + 1);
    for (const Dialled& attempt : attempts) {
      fds.push_back({attempt.socket.get(), POLLOUT, 0});
    }
    fds.push_back({cancel_fd, POLLIN, 0});
    poll_until(fds, next < addresses.size() ? after_ms(250) : deadline);
    if (fds.back().revents != 0) {
      throw Error{Code::cancelled, "the connection was cancelled"};
    }
    for (std::size_t index = attempts.size(); index-- > 0;) {
      if (socklen_t size = sizeof problem; fds[index].revents != 0) {
        ::getsockopt(fds[index].fd, SOL_SOCKET, SO_ERROR, &problem, &size);
        if (problem == 0) {
          return std::move(attempts[index]);
        }
        attempts.erase(attempts.begin() + static_cast<std::ptrdiff_t>(index));
      }
    }
  }
  throw system_failure("cannot connect", attempts.empty() ? problem : ETIMEDOUT);
}

}  // namespace envhost::network
