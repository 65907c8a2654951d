// A DNS query from a command.
#include "guest/network/dns.hpp"

#include "harness.hpp"
#include "text/host_name.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  if (const auto query = guest::DnsQuery::parse(input)) {
    require(query->name.empty() || host_name(query->name) == query->name,
            "a name is in its one spelling");
    const std::string reply = query->reply(guest::DnsCode::no_error, 1);
    require(reply.starts_with(input.substr(0, 2)), "a reply has its query's id");
    require(!guest::DnsQuery::parse(reply), "a reply is never answered");
  }
}

}  // namespace envhost::fuzz
