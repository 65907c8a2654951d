#include "api/proxy_choice.hpp"

#include <boost/test/unit_test.hpp>
#include <map>

namespace {

// Nothing here connects.
std::string proxy_for(const std::string& server, std::map<std::string, std::string> variables) {
  return envhost::kubernetes::proxy_from_variables(
      server, [&](const char* name) { return variables[name]; });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(proxy_choice)

BOOST_AUTO_TEST_CASE(only_the_variables_of_the_scheme_count_and_capitals_win) {
  BOOST_TEST(proxy_for("https://k.test", {{"ALL_PROXY", "a"}, {"HTTP_PROXY", "b"}}) == "");
  BOOST_TEST(proxy_for("https://k.test", {{"HTTPS_PROXY", "a"}, {"https_proxy", "b"}}) == "a");
  BOOST_TEST(proxy_for("https://k.test", {{"https_proxy", "b"}, {"no_proxy", "k.test"}}) == "");
  BOOST_TEST(proxy_for("http://k.test", {{"HTTPS_PROXY", "a"}, {"HTTP_PROXY", "b"}}) == "b");
}

BOOST_AUTO_TEST_CASE(no_proxy_takes_domains_ports_and_networks) {
  struct Case {
    const char* server;
    const char* rules;
    bool is_direct;
  };
  for (const auto& [server, rules, is_direct] : std::initializer_list<Case>{
           {"https://a.k.test/prefix", "other, K.test", true},
           {"https://a.k.test", "*.k.test", true},
           {"https://k.test", ".k.test", false},
           {"https://ak.test", "k.test,,", false},
           {"https://k.test:6443", "k.test:6443", true},
           {"https://k.test", "k.test:443", true},
           {"https://k.test", "k.test:6443", false},
           {"https://k.test", "other,*", true},
           {"https://203.0.113.9:6443", "203.0.113.9:6443", true},
           {"https://203.0.113.9", "203.0.113.8/31", true},
           {"https://203.0.113.9", "203.0.113.0/29,203.0.113.9/33,::/0", false},
           {"https://[2001:db8::1]:6443", "2001:db8::/32", true},
           {"https://[2001:db8::1]", "[2001:db8:0::1]:443", true},
           {"https://[2001:db8::1]", "2001:db8::2", false},
           {"https://127.0.0.2:1", "", true},
           {"https://localhost:1", "", true}}) {
    BOOST_TEST(proxy_for(server, {{"HTTPS_PROXY", "p"}, {"NO_PROXY", rules}}).empty() == is_direct,
               server << " with " << rules);
  }
}

BOOST_AUTO_TEST_SUITE_END()
