// Prepares a network namespace that has only a loopback device, so that every TCP connection to
// another machine arrives at one port of the guest's. If any of this is undone, or the guest dies,
// there is still no way out.
#pragma once

#include <cstdint>

namespace envhost::guest {

// 198.18.0.0/15 is set aside for tests (RFC 2544), so no real host has these addresses.
inline constexpr std::uint32_t own_address = 0xC6120001;
inline constexpr std::uint32_t first_made_up_address = 0xC6130001;
// No service has this port.
inline constexpr std::uint16_t redirect_port = 4;

// Enters new user and network namespaces, under the same user id. The process must have one thread.
void enter_new_network();
// Needs CAP_NET_ADMIN. It does no harm a second time.
void redirect_network();
// With no_new_privs, no program that is started later can get that capability back.
void give_up_network_rights();

}  // namespace envhost::guest
