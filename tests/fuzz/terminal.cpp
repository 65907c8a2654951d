// A command's output, as it is rendered for a model.
#include "host/core/terminal.hpp"

#include "harness.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  std::string text{input};
  utf8::repair(text);
  const std::string shown = host::rendered(text).text;
  require(shown.find_first_of("\x1B\r\b") == std::string::npos, "no control code is passed on");
  require(shown.size() <= 100 * text.size(), "a few bytes make no great blank space");
  require(host::rendered(shown).text == shown, "plain text stays as it is");
}

}  // namespace envhost::fuzz
