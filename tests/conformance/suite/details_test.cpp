// Owners, link targets and extended attributes.
#include <boost/json/serialize.hpp>
#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct Details : TestEnvironment {
  Reply write_with(json::object attributes, std::string_view mode = "overwrite") {
    return attempt(
        "write_file",
        {{"path", "f"}, {"content", "x"}, {"mode", mode}, {"attributes", std::move(attributes)}});
  }

  Reply details(std::string_view path) {
    return call("stat_file", {{"path", path}, {"details", true}});
  }

  std::string attributes() { return json::serialize(details("f").fields.at("attributes")); }
};

BOOST_FIXTURE_TEST_SUITE(details, Details)

BOOST_AUTO_TEST_CASE(a_listing_stops_at_its_depth) {
  sh("mkdir -p a/b/c; touch z");
  const auto listed = [&](int depth) {
    return call("list_files", {{"recursive", true}, {"depth", depth}}).joined("entries", "path");
  };
  BOOST_TEST(listed(1) == "a z");
  BOOST_TEST(listed(2) == "a a/b z");
}

BOOST_AUTO_TEST_CASE(details_name_the_owners_and_what_a_link_leads_to) {
  sh("mkdir d; touch f; chmod 640 f; ln -s d to_d; ln -s f to_f; ln -s none broken; ln -s loop "
     "loop");
  const Reply file = call("list_files", {{"details", true}}).items("entries").at(2);
  BOOST_TEST(file.text("mode") == "0640");
  const bool user_has_name = sh("stat -c %U f") != "UNKNOWN\n";
  const bool group_has_name = sh("stat -c %G f") != "UNKNOWN\n";
  BOOST_TEST(file.text("owner") + '\n' == sh(user_has_name ? "stat -c %U f" : "stat -c %u f"));
  BOOST_TEST(file.text("group") + '\n' == sh(group_has_name ? "stat -c %G f" : "stat -c %g f"));
  BOOST_TEST(details("to_d").text("targetType") == "directory");
  BOOST_TEST(details("to_f").text("targetType") == "file");
  BOOST_TEST(!details("broken").has("targetType"));
  BOOST_TEST(!details("loop").has("targetType"));
  BOOST_TEST(!call("stat_file", {{"path", "f"}}).has("owner"));
}

BOOST_AUTO_TEST_CASE(a_links_target_is_typed_only_if_a_path_could_reach_it) {
  sh("ln -s /etc out");
  BOOST_TEST(details("out").has("targetType") ==
             (attempt("stat_file", {{"path", "/etc"}}).code == "ok"));
}

BOOST_AUTO_TEST_CASE(attributes_are_replaced_when_given_and_kept_when_not) {
  BOOST_TEST(write_with({}).code == "ok");
  const json::object first{{"a", "1"}, {"b", ""}};
  const Reply written =
      inquire("write_file", {{"path", "f"}, {"content", "x"}, {"attributes", first}});
  if (written.code == "unsupported") {
    skip("not every file system has extended attributes: " + written.message);
  }
  write("f", "plain");
  BOOST_TEST(attributes() == R"({"a":"1","b":""})");
  write_with({{"c", "2"}});
  BOOST_TEST(attributes() == R"({"c":"2"})");
  write_with({{"d", "3"}}, "append");
  BOOST_TEST(attributes() == R"({"d":"3"})");
  sh("ln f written_in_place");
  write_with({});
  BOOST_TEST(attributes() == "{}");
}

BOOST_AUTO_TEST_CASE(bad_attributes_write_nothing) {
  BOOST_TEST(write_with({{"a", std::string(4096, 'x')}}).code == "too_large");
  BOOST_TEST(write_with({{"", "x"}}).code == "invalid_argument");
  BOOST_TEST(!exists("f"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
