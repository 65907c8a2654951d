#include "guest/network/dns.hpp"

#include "text/host_name.hpp"

namespace envhost::guest {

using namespace std::string_view_literals;

std::optional<DnsQuery> DnsQuery::parse(std::string_view packet) {
  constexpr std::size_t header_size = 12;
  constexpr std::size_t longest_label = 63;
  constexpr std::string_view internet_address = "\0\1\0\1"sv;
  if (packet.size() < header_size || (packet[2] & 0xF8) != 0 || packet.substr(4, 2) != "\0\1"sv) {
    return {};
  }
  std::string name;
  bool has_dot_in_label = false;
  std::size_t at = header_size;
  while (at < packet.size() && packet[at] != 0) {
    const std::size_t size = static_cast<unsigned char>(packet[at]);
    if (size > longest_label) {
      return {};
    }
    const std::string_view label = packet.substr(at + 1, size);
    has_dot_in_label = has_dot_in_label || label.find('.') != std::string_view::npos;
    name.append(name.empty() ? "" : ".").append(label);
    at += 1 + size;
  }
  if (at + 1 + internet_address.size() > packet.size()) {
    return {};
  }
  return DnsQuery{std::string{packet.substr(0, at + 1 + internet_address.size())},
                  has_dot_in_label ? "" : host_name(name).value_or(""),
                  packet.substr(at + 1).starts_with(internet_address)};
}

std::string DnsQuery::reply(DnsCode code, std::optional<std::uint32_t> address) const {
  std::string packet = start;
  packet[2] = static_cast<char>(0x80 | (packet[2] & 1));  // a reply; recursion as it was asked for
  packet[3] = static_cast<char>(0x80 | static_cast<int>(code));  // recursion is available
  packet.replace(6, 6, 6, '\0');
  if (address) {
    packet[7] = 1;
    // The question's name, type and class, good for 60 seconds, and four bytes long.
    packet += "\xC0\x0C\0\1\0\1\0\0\0\x3C\0\4"sv;
    for (const unsigned shift : {24U, 16U, 8U, 0U}) {
      packet += static_cast<char>(*address >> shift);
    }
  }
  return packet;
}

}  // namespace envhost::guest
