// As much of DNS (RFC 1035) as it takes to answer a lookup of an address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::guest {

enum class DnsCode : std::uint8_t { no_error = 0, server_failure = 2, no_such_name = 3 };

struct DnsQuery {
  std::string start;  // its header and its question, as they came
  std::string name;   // in lower case; empty if no host can have it
  bool wants_ipv4 = false;

  // Empty unless it is a standard query with one question.
  static std::optional<DnsQuery> parse(std::string_view packet);
  [[nodiscard]] std::string reply(DnsCode code, std::optional<std::uint32_t> address = {}) const;
};

}  // namespace envhost::guest
