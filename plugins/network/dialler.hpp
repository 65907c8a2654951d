// Resolves names and opens sockets on the host's own network. It knows nothing of rules.
#pragma once

#include <envhost/fd.hpp>
#include <map>
#include <mutex>
#include <vector>

#include "address.hpp"

namespace envhost::network {

// Keeps answers briefly, so that a lookup and the connections after it make one query. Safe from
// many threads.
class Resolver {
 public:
  // Empty if there is no such name. Throws unavailable if no answer came.
  std::vector<Address> resolve(const std::string& name);

 private:
  struct Answer {
    std::vector<Address> addresses;
    Clock::time_point expiry;
  };

  std::mutex mutex_;
  std::map<std::string, Answer> answers_;
};

// Whether one of this machine's interfaces has the address.
bool is_own_address(const Address& address);

struct Dialled {
  Fd socket;  // non-blocking
  Address address;
};

// Tries the addresses in order, each a moment after the one before (RFC 8305). Throws if all fail.
Dialled dial(const std::vector<Address>& addresses, std::int64_t port, int cancel_fd);

}  // namespace envhost::network
