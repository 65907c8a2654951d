// Decides which names may be looked up, and which addresses may be dialled. It does no I/O.
#pragma once

#include <envhost/operations/network.hpp>

#include "address.hpp"

namespace envhost::network {

// Where a connection is to go. Before its name is resolved, it has no address.
struct Destination {
  std::string name;       // empty if the command gave an address, or meant localhost
  std::int64_t port = 0;  // 0 for a lookup
  std::optional<Address> address{};
  bool is_own = false;  // the host has this address, so it is no more public than its loopback
};

struct Rule {
  enum class Kind : std::uint8_t { name, subdomains, block, localhost, any_public };

  std::string text;
  Kind kind = Kind::name;
  std::string name{};
  Block block{};
  std::int64_t port = 0;  // 0 for any

  // Throws invalid_argument, with the right spelling.
  static Rule parse(const std::string& text);
};

class RuleSet {
 public:
  // Throws invalid_argument, naming the rule.
  explicit RuleSet(SetNetworkRules lists);

  // Returns nothing if it is allowed, and otherwise why not and what would allow it. A name must
  // pass before it is resolved, and again with each of its addresses.
  [[nodiscard]] std::optional<std::string> refusal(const Destination& destination) const;

  [[nodiscard]] const SetNetworkRules& lists() const { return lists_; }
  [[nodiscard]] std::vector<std::int64_t> host_ports() const;
  [[nodiscard]] bool allows_public() const;

 private:
  [[nodiscard]] bool is_within_limit(const Destination& destination) const;

  SetNetworkRules lists_;
  std::vector<Rule> allow_;
  std::vector<Rule> deny_;
  std::vector<Rule> limit_allow_;
  std::vector<Rule> limit_deny_;
};

// As a rule spells them.
std::string host_and_port(const std::string& host, std::int64_t port);

}  // namespace envhost::network
