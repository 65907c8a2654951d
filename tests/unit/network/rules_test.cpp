#include "rules.hpp"

#include <boost/test/unit_test.hpp>

namespace envhost::network {
namespace {

using Texts = std::vector<std::string>;

Destination at(const std::string& address, const std::string& name = "", std::int64_t port = 80) {
  return {name, port, Address::parse(address)};
}

bool allows(Texts allow, const Destination& destination, Texts deny = {}) {
  return !RuleSet{{std::move(allow), std::move(deny)}}.refusal(destination);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rules)

BOOST_AUTO_TEST_CASE(no_wide_rule_reaches_a_reserved_address) {
  for (const char* address : {"0.0.0.0",
                              "10.255.0.1",
                              "100.100.100.200",
                              "127.0.0.2",
                              "168.63.129.16",
                              "169.254.169.254",
                              "172.31.255.255",
                              "192.0.0.192",
                              "192.168.1.1",
                              "198.19.0.1",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "::127.0.0.1",
                              "::ffff:169.254.169.254",
                              "64:ff9b::a9fe:a9fe",
                              "64:ff9b:1::1",
                              "2001::1",
                              "2002:7f00:1::",
                              "fd00:ec2::254",
                              "fe80::1",
                              "ff02::1"}) {
    BOOST_TEST(!allows({"public", "0.0.0.0/0", "::/0", "a.test"}, at(address, "a.test")), address);
    BOOST_TEST(allows({address}, at(address)), address);
  }
  for (const char* address :
       {"9.255.255.255", "172.32.0.0", "100.128.0.0", "2600::1", "64:ff9b::808:808"}) {
    BOOST_TEST(allows({"public"}, at(address)), address);
    BOOST_TEST(!allows({}, at(address)), address);
  }
}

BOOST_AUTO_TEST_CASE(the_hosts_own_public_address_needs_its_own_rule) {
  Destination own = at("203.0.113.1");
  own.is_own = true;
  BOOST_TEST(!allows({"public", "203.0.113.0/24"}, own));
  BOOST_TEST(allows({"203.0.113.1:80"}, own));
}

BOOST_AUTO_TEST_CASE(names_match_whole_labels) {
  BOOST_TEST(allows({"*.A.test."}, {"b.c.a.test", 1}));
  for (const char* name : {"a.test", "ba.test", "a.test.b"}) {
    BOOST_TEST(!allows({"*.a.test"}, {name, 1}), name);
  }
  BOOST_TEST(allows({"a.test:443"}, {"a.test", 0}));
  BOOST_TEST(!allows({"a.test:443"}, {"a.test", 80}));
  BOOST_TEST(!allows({"0.0.0.0/0"}, {"a.test", 0}));
}

BOOST_AUTO_TEST_CASE(deny_wins_in_either_spelling_of_an_address) {
  BOOST_TEST(!allows({"a.test"}, {"a.test", 0}, {"*.test"}));
  BOOST_TEST(allows({"a.test"}, {"a.test", 0}, {"a.test:25"}));
  BOOST_TEST(!allows({"a.test"}, at("64:ff9b::808:808", "a.test"), {"8.8.8.0/24"}));
  BOOST_TEST(allows({"public"}, at("8.8.8.8"), {"::/0"}));
}

BOOST_AUTO_TEST_CASE(a_limit_has_e2bs_precedence_and_only_narrows) {
  const RuleSet rules{
      {Texts{"public"}, {}, NetworkLimit{{"a.test", "8.8.8.8", "10.0.0.0/8"}, {"0.0.0.0/0"}}}};
  BOOST_TEST(!rules.refusal(at("2600::1", "a.test")));
  BOOST_TEST(!rules.refusal(at("8.8.8.8")));
  for (const Destination& other : {Destination{"b.test"}, at("2600::1"), at("10.0.0.1")}) {
    BOOST_TEST(rules.refusal(other).has_value());
  }
}

BOOST_AUTO_TEST_CASE(a_rule_that_could_be_misread_is_an_error) {
  for (const std::string& text :
       Texts{"", "*", "a*.test", "a..test", "a.test:", "a.test:65536", "a.test:1-9", "a.test/x",
             "127.1", "0x7f000001", "10.0.0.0/33", "10.0.0.0/", "é.test", "localhost", " a.test",
             std::string{"a\0.test", 7}}) {
    BOOST_CHECK_THROW(allows({text}, {}), Error);
  }
  BOOST_TEST(allows({"[fd00::/8]:80"}, at("fd00::1")));
  BOOST_TEST(RuleSet{{Texts{"127.0.0.1:5432"}}}.host_ports() == std::vector<std::int64_t>{5432});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::network
