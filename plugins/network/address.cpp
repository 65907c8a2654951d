#include "address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <vector>

namespace envhost::network {
namespace {

constexpr std::size_t ipv4_at = 12;
constexpr Address any_ipv4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}};
constexpr Block nat64{{{0, 0x64, 0xFF, 0x9B}}, 96};

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  const std::string ended{text};
  Address address = any_ipv4;
  const bool is_valid = ::inet_pton(AF_INET, ended.c_str(), &address.bytes[ipv4_at]) == 1 ||
                        ::inet_pton(AF_INET6, ended.c_str(), address.bytes.data()) == 1;
  return is_valid && ended.find('\0') == std::string::npos ? std::optional{address} : std::nullopt;
}

bool Address::is_ipv4() const {
  return std::equal(bytes.begin(), bytes.begin() + ipv4_at, any_ipv4.bytes.begin());
}

Address Address::translated() const {
  Address plain = *this;
  if (nat64.holds(*this)) {
    std::copy_n(any_ipv4.bytes.begin(), ipv4_at, plain.bytes.begin());
  }
  return plain;
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_ipv4() ? ::inet_ntop(AF_INET, &bytes[ipv4_at], text.data(), text.size())
                   : ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::optional<Block> Block::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<Address> start = Address::parse(text.substr(0, slash));
  if (!start || slash == std::string_view::npos) {
    return start ? std::optional{Block{*start}} : std::nullopt;
  }
  std::uint8_t length = 0;
  const auto [end, problem] = std::from_chars(text.begin() + slash + 1, text.end(), length);
  const int bits = length + (text.find(':') == std::string_view::npos ? 96 : 0);
  const bool is_valid = problem == std::errc{} && end == text.end() && bits <= 128;
  return is_valid ? std::optional{Block{*start, bits}} : std::nullopt;
}

bool Block::holds(const Address& address) const {
  for (std::size_t index = 0; index < start.bytes.size(); ++index) {
    const int fixed = std::clamp(bits - (8 * static_cast<int>(index)), 0, 8);
    if ((start.bytes.at(index) ^ address.bytes.at(index)) >> (8 - fixed) != 0) {
      return false;
    }
  }
  return start.is_ipv4() == address.is_ipv4();
}

std::optional<Block> reserved_block_of(const Address& address) {
  // IANA's special-purpose blocks, apart from those for documentation, which lead nowhere. Azure's
  // metadata service is the one public address here. Of IPv6, only 2000::/3 is public at all.
  static const std::vector<Block> reserved = [] {
    std::vector<Block> blocks;
    for (const char* text :
         {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16",
          "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.88.99.0/24", "192.168.0.0/16",
          "198.18.0.0/15", "224.0.0.0/4", "240.0.0.0/4", "::/3", "2001::/23", "2002::/16",
          "4000::/2", "8000::/1"}) {
      blocks.push_back(Block::parse(text).value());
    }
    return blocks;
  }();
  const auto found =
      std::ranges::find_if(reserved, [&](const Block& block) { return block.holds(address); });
  return found != reserved.end() ? std::optional{*found} : std::nullopt;
}

}  // namespace envhost::network
