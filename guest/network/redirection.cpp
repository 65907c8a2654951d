// The netlink messages are written out here, since an image has no nft program and libnftnl's
// licence would bind the whole static guest.
#include "guest/network/redirection.hpp"

#include <arpa/inet.h>
#include <linux/capability.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <envhost/fd.hpp>

namespace envhost::guest {
namespace {

constexpr int loopback_index = 1;

template <class Plain>
std::string raw(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(std::uint16_t type, const std::string& payload) {
  std::string bytes =
      raw(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + payload.size()), type});
  bytes += payload;
  return bytes.append(NLA_ALIGN(bytes.size()) - bytes.size(), '\0');
}

std::string number(std::uint16_t type, std::uint32_t value) {
  return attribute(type, raw(htonl(value)));
}
std::string name(std::uint16_t type, const std::string& text) {
  return attribute(type, text + '\0');
}
std::string nested(std::uint16_t type, const std::string& inner) {
  return attribute(type | NLA_F_NESTED, inner);
}

std::string message(int type, int flags, const std::string& payload) {
  return raw(nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + payload.size()),
                      .nlmsg_type = static_cast<std::uint16_t>(type),
                      .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)}) +
         payload;
}

// The kernel has acted by the time that send returns, and answers only with errors. Returns the
// first, or 0.
int send_to_kernel(int protocol, const std::string& messages) {
  const Fd socket{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol)};
  if (!socket || ::send(socket.get(), messages.data(), messages.size(), 0) < 0) {
    return errno;
  }
  struct {
    nlmsghdr header;
    nlmsgerr failure;
  } reply{};
  return ::recv(socket.get(), &reply, sizeof reply, MSG_DONTWAIT) > 0 ? -reply.failure.error : 0;
}

// As: ip link set lo up; ip address add OWN dev lo; ip route add default dev lo
// Without an address of its own, a machine counts as offline for getaddrinfo.
std::string route_to_loopback() {
  return message(RTM_NEWLINK, 0,
                 raw(ifinfomsg{
                     .ifi_index = loopback_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP})) +
         message(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
                 raw(ifaddrmsg{
                     .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index}) +
                     number(IFA_LOCAL, own_address)) +
         message(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
                 raw(rtmsg{.rtm_family = AF_INET,
                           .rtm_table = RT_TABLE_MAIN,
                           .rtm_protocol = RTPROT_BOOT,
                           .rtm_scope = RT_SCOPE_LINK,
                           .rtm_type = RTN_UNICAST}) +
                     attribute(RTA_OIF, raw(loopback_index)) + number(RTA_PREFSRC, own_address));
}

std::string expression(const std::string& kind, const std::string& attributes) {
  return nested(NFTA_LIST_ELEM, name(NFTA_EXPR_NAME, kind) + nested(NFTA_EXPR_DATA, attributes));
}

// Compares the bytes at `offset` in the IP header.
std::string header_test(std::uint32_t offset, nft_cmp_ops relation, const std::string& bytes) {
  return expression("payload",
                    number(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                        number(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER) +
                        number(NFTA_PAYLOAD_OFFSET, offset) +
                        number(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(bytes.size()))) +
         expression("cmp", number(NFTA_CMP_SREG, NFT_REG_1) + number(NFTA_CMP_OP, relation) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, bytes)));
}

// As, in a nat chain on the output hook:
//   ip protocol tcp ip daddr != 127.0.0.0/8 ip daddr != OWN redirect to :PORT
std::string redirect_rule() {
  constexpr std::uint32_t protocol_at = 9;
  constexpr std::uint32_t destination_at = 16;
  const auto create = [](int type, const std::string& attributes) {
    return message((NFNL_SUBSYS_NFTABLES << 8) | type, NLM_F_CREATE | NLM_F_EXCL,
                   raw(nfgenmsg{.nfgen_family = NFPROTO_IPV4}) + attributes);
  };
  const std::string batch = raw(nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)});
  const std::string steps =
      header_test(protocol_at, NFT_CMP_EQ, {IPPROTO_TCP}) +
      header_test(destination_at, NFT_CMP_NEQ, {IN_LOOPBACKNET}) +
      header_test(destination_at, NFT_CMP_NEQ, raw(htonl(own_address))) +
      expression("immediate", number(NFTA_IMMEDIATE_DREG, NFT_REG_1) +
                                  nested(NFTA_IMMEDIATE_DATA,
                                         attribute(NFTA_DATA_VALUE, raw(htons(redirect_port))))) +
      expression("redir", number(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1));
  return message(NFNL_MSG_BATCH_BEGIN, 0, batch) +
         create(NFT_MSG_NEWTABLE, name(NFTA_TABLE_NAME, "envhost")) +
         create(NFT_MSG_NEWCHAIN,
                name(NFTA_CHAIN_TABLE, "envhost") + name(NFTA_CHAIN_NAME, "out") +
                    name(NFTA_CHAIN_TYPE, "nat") +
                    nested(NFTA_CHAIN_HOOK, number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT) +
                                                number(NFTA_HOOK_PRIORITY, 0))) +
         create(NFT_MSG_NEWRULE, name(NFTA_RULE_TABLE, "envhost") + name(NFTA_RULE_CHAIN, "out") +
                                     nested(NFTA_RULE_EXPRESSIONS, steps)) +
         message(NFNL_MSG_BATCH_END, 0, batch);
}

void write_setting(const char* path, const std::string& value) {
  const std::string attempt = std::string{"cannot write "} + path;
  write_all(Fd::checked(::open(path, O_WRONLY | O_CLOEXEC), attempt).get(), value, attempt);
}

}  // namespace

void enter_new_network() {
  const std::string uid = std::to_string(::geteuid());
  const std::string gid = std::to_string(::getegid());
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
    throw system_failure("cannot make a user namespace");
  }
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", uid + ' ' + uid + " 1");
  write_setting("/proc/self/gid_map", gid + ' ' + gid + " 1");
  // The guest has no capability, and must listen on low ports.
  write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
}

void redirect_network() {
  if (const int problem = send_to_kernel(NETLINK_ROUTE, route_to_loopback()); problem != 0) {
    throw system_failure("cannot set up the environment's network", problem);
  }
  if (const int problem = send_to_kernel(NETLINK_NETFILTER, redirect_rule());
      problem != 0 && problem != EEXIST) {
    throw system_failure("the network middleware needs a kernel with nftables and nft_redir",
                         problem);
  }
}

void give_up_network_rights() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const bool has_read = ::syscall(SYS_capget, &header, sets.data()) == 0;
  for (__u32* set : {&sets[0].effective, &sets[0].permitted, &sets[0].inheritable}) {
    *set &= ~(1U << CAP_NET_ADMIN);
  }
  // Only a container that allows sudo has the capability to change its bounding set.
  if (!has_read || ::syscall(SYS_capset, &header, sets.data()) != 0 ||
      (::prctl(PR_CAPBSET_DROP, CAP_NET_ADMIN, 0, 0, 0) != 0 &&
       ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)) {
    throw system_failure("cannot drop a capability");
  }
}

}  // namespace envhost::guest
