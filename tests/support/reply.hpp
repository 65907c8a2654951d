// A call's outcome, in types that Boost.Test compares and prints well.
#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace envhost::test {

namespace json = boost::json;

// Asking for a field that is not there throws, and shows what is.
struct Reply {
  json::object fields{};
  std::string code = "ok";  // or the error's
  std::string message{};

  [[nodiscard]] bool has(std::string_view key) const { return fields.contains(key); }
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::int64_t number(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::vector<Reply> items(std::string_view key) const;
  // An array's strings, or one member of each of its objects, with spaces between.
  [[nodiscard]] std::string joined(std::string_view key, std::string_view member = "") const;
};

// Prints both texts when it fails in a BOOST_TEST.
#define ENVHOST_TEST_CONTAINS(whole, part)                                                      \
  do {                                                                                          \
    const std::string whole_text{whole};                                                        \
    BOOST_TEST(whole_text.find(part) != std::string::npos,                                      \
               '"' << whole_text.substr(0, 2000) << "\" does not contain \"" << (part) << '"'); \
  } while (false)

}  // namespace envhost::test
