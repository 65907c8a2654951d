#include "rules.hpp"

#include <charconv>

#include "text/host_name.hpp"

namespace envhost::network {
namespace {

using Kind = Rule::Kind;

constexpr std::size_t most_rules = 4096;

Error bad_rule(const std::string& text, const std::string& problem) {
  return {Code::invalid_argument, "the network rule " + in_quotes(text) + ' ' + problem};
}

bool is_localhost(const Address& address) {
  static const std::array loopbacks{Address::parse("127.0.0.1"), Address::parse("::1")};
  return std::ranges::count(loopbacks, address) > 0;
}

// Empty for a public address.
std::optional<Block> private_block_of(const Destination& destination) {
  if (!destination.address) {
    return {};
  }
  const Address address = destination.address->translated();
  const std::optional<Block> reserved = reserved_block_of(address);
  return !reserved && destination.is_own ? Block{address} : reserved;
}

// Ports aside. A name with no address yet may turn out to be public.
bool covers(const Rule& rule, const Destination& destination) {
  const std::optional<Address>& address = destination.address;
  switch (rule.kind) {
    case Kind::name:
      return destination.name == rule.name;
    case Kind::subdomains:
      return destination.name.ends_with('.' + rule.name);
    case Kind::block:
      return address && (rule.block.holds(*address) || rule.block.holds(address->translated()));
    case Kind::localhost:
      return address && is_localhost(*address);
    case Kind::any_public:
      return !private_block_of(destination);
  }
  return false;
}

// A lookup is allowed if any port is.
bool admits(const Rule& rule, const Destination& destination) {
  return (rule.port == 0 || destination.port == 0 || rule.port == destination.port) &&
         covers(rule, destination);
}

std::vector<Rule> parse_rules(const std::vector<std::string>& texts) {
  if (texts.size() > most_rules) {
    throw Error{Code::too_large, "a list of network rules can have 4096; use wildcards or blocks"};
  }
  std::vector<Rule> rules;
  std::ranges::transform(texts, std::back_inserter(rules), Rule::parse);
  return rules;
}

}  // namespace

std::string host_and_port(const std::string& host, std::int64_t port) {
  return (host.find(':') != std::string::npos ? '[' + host + ']' : host) + ':' +
         std::to_string(port);
}

Rule Rule::parse(const std::string& text) {
  Rule rule{text};
  std::string_view host = text;
  if (host.find("://") != std::string_view::npos) {
    throw bad_rule(text, "is a URL; give its host alone, like \"example.com\"");
  }
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
    std::uint16_t port = 0;
    if (std::from_chars(host.begin() + colon + 1, host.end(), port).ptr != host.end() ||
        port == 0) {
      throw bad_rule(text, "must end in one port from 1 to 65535, or in none");
    }
    rule.port = port;
    host = host.substr(0, colon);
  }
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (const auto block = Block::parse(has_brackets ? host.substr(1, host.size() - 2) : host)) {
    rule.block = *block;
    const bool is_host_port = rule.port != 0 && block->bits == 128 && is_localhost(block->start);
    rule.kind = is_host_port ? Kind::localhost : Kind::block;
    return rule;
  }
  const bool is_wildcard = host.starts_with("*.");
  rule.name = host_name(host.substr(is_wildcard ? 2 : 0)).value_or("");
  if (rule.name.empty()) {
    throw bad_rule(text,
                   "must be like \"example.com\", \"*.example.com:443\", \"10.0.0.0/8\", "
                   "\"localhost:5432\" or \"public\"; write a name beyond ASCII in its xn-- form");
  }
  rule.kind = is_wildcard                ? Kind::subdomains
              : rule.name == "public"    ? Kind::any_public
              : rule.name == "localhost" ? Kind::localhost
                                         : Kind::name;
  return rule;
}

RuleSet::RuleSet(SetNetworkRules lists) : lists_{std::move(lists)} {
  const NetworkLimit limit = lists_.limit.value_or(NetworkLimit{});
  allow_ = parse_rules(lists_.allow.value_or(std::vector<std::string>{}));
  deny_ = parse_rules(lists_.deny.value_or(std::vector<std::string>{}));
  limit_allow_ = parse_rules(limit.allow);
  limit_deny_ = parse_rules(limit.deny);
  for (const Rule& rule : allow_) {
    if (rule.kind == Kind::localhost && rule.port == 0) {
      throw bad_rule(rule.text, "needs a port, like \"localhost:5432\"");
    }
  }
  for (const Rule& rule : limit_deny_) {
    if (rule.kind != Kind::block || rule.port != 0) {
      throw bad_rule(rule.text, "must be an address or a block, like \"0.0.0.0/0\"");
    }
  }
}

bool RuleSet::is_within_limit(const Destination& destination) const {
  return std::ranges::any_of(limit_allow_,
                             [&](const Rule& rule) { return admits(rule, destination); }) ||
         std::ranges::none_of(limit_deny_, [&](const Rule& rule) {
           return rule.block.is_all_of_ipv4() || covers(rule, destination);
         });
}

std::optional<std::string> RuleSet::refusal(const Destination& destination) const {
  for (const Rule& rule : deny_) {
    if ((rule.port == 0 || rule.port == destination.port) && covers(rule, destination)) {
      return "[network] deny has " + in_quotes(rule.text);
    }
  }
  if (!is_within_limit(destination)) {
    return "this environment's own limit on its network leaves it out";
  }
  // A private address needs a rule that names no more than its own block, so 0.0.0.0/0 will not do.
  const std::optional<Block> inner = private_block_of(destination);
  if (std::ranges::any_of(allow_, [&](const Rule& rule) {
        return admits(rule, destination) &&
               (!inner || rule.kind == Kind::localhost ||
                (rule.kind == Kind::block && rule.block.bits >= inner->bits));
      })) {
    return {};
  }
  const std::string address = !destination.address                 ? ""
                              : is_localhost(*destination.address) ? "localhost"
                                                                   : destination.address->text();
  const std::string rule = host_and_port(
      inner || destination.name.empty() ? address : destination.name, destination.port);
  return std::string{inner ? "its address is not public, and " : ""} + "the user can add " +
         in_quotes(rule) + " to [network] allow";
}

std::vector<std::int64_t> RuleSet::host_ports() const {
  std::vector<std::int64_t> ports;
  for (const Rule& rule : allow_) {
    ports.insert(ports.end(), rule.kind == Kind::localhost ? 1 : 0, rule.port);
  }
  return ports;
}

bool RuleSet::allows_public() const {
  return std::ranges::count(allow_, Kind::any_public, &Rule::kind) > 0;
}

}  // namespace envhost::network
