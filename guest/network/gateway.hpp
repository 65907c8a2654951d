// Takes the lookups and connections that commands direct at other machines, and holds each until
// the host has decided. A name gets a made-up address, by which its connections are known again. So
// the host is told names, and a command cannot pair an allowed name with an address of its choice.
#pragma once

#include <netinet/in.h>

#include <map>
#include <mutex>

#include "guest/network/dns.hpp"
#include "wire/network.hpp"

namespace envhost::guest {

// Safe from many threads. It holds no descriptor until it is opened.
class Gateway {
 public:
  // Also drops what an earlier host left undecided.
  void open(const wire::RouteNetwork& routes);
  void set_host_ports(const std::vector<std::int64_t>& ports);

  wire::NetworkRequest await_request(int cancel_fd);
  void answer_lookup(const wire::AnswerLookup& answer);
  Fd take_connection(std::int64_t id);

 private:
  struct Lookup {
    DnsQuery query;
    sockaddr_in sender;
  };

  Fd watched(Fd socket) const;
  std::optional<wire::NetworkRequest> receive_lookup();
  std::optional<wire::NetworkRequest> accept_from(int listener);
  void send_reply(const Lookup& lookup, DnsCode code,
                  std::optional<std::uint32_t> address = {}) const;
  std::uint32_t address_for(const std::string& name);

  std::mutex mutex_;
  Fd epoll_;
  Fd resolver_;
  Fd redirected_;
  std::map<std::int64_t, Fd> host_ports_;
  // The host may still answer a request of an earlier guest, so ids start at the time.
  std::int64_t last_id_ = Clock::now().time_since_epoch() / std::chrono::microseconds{1};
  std::map<std::int64_t, Lookup> lookups_;
  std::map<std::int64_t, Fd> connections_;
  std::uint32_t names_made_ = 0;
  std::map<std::string, std::uint32_t> addresses_;
  std::map<std::uint32_t, std::string> names_;
};

}  // namespace envhost::guest
