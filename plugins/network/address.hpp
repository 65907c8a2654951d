// IP addresses and blocks, and which of them are not part of the public internet.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::network {

// An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  // Takes only the usual spellings, and so not "127.1".
  static std::optional<Address> parse(std::string_view text);
  [[nodiscard]] bool is_ipv4() const;
  // The IPv4 address that a NAT64 address stands for. Any other stands for itself.
  [[nodiscard]] Address translated() const;
  [[nodiscard]] std::string text() const;

  bool operator==(const Address&) const = default;
};

struct Block {
  Address start;
  int bits = 128;

  // Takes an address, or one with a length like 10.0.0.0/8.
  static std::optional<Block> parse(std::string_view text);
  [[nodiscard]] bool holds(const Address& address) const;
  [[nodiscard]] bool is_all_of_ipv4() const { return start.is_ipv4() && bits == 96; }
};

// The loopback, private, link-local or otherwise reserved block that holds the address, if any.
std::optional<Block> reserved_block_of(const Address& address);

}  // namespace envhost::network
