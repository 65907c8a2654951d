// The network's rules. The input is an address, a name, and then rules to allow, a line each.
#include "harness.hpp"
#include "rules.hpp"
#include "text/lines.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  const std::optional<network::Address> address = network::Address::parse(take_line(input));
  const network::Destination destination{std::string{take_line(input)}, 80, address};
  const std::vector<std::string_view> lines = lines_of(input);
  const std::vector<std::string> rules{lines.begin(), lines.end()};
  require(!address || network::Address::parse(address->text()) == address, "an address reads back");
  try {
    require(network::RuleSet{{rules, rules}}.refusal(destination).has_value(), "deny wins");
  } catch (const Error& error) {
    require(error.code() != Code::internal, "a bad rule is the user's mistake");
  }
}

}  // namespace envhost::fuzz
