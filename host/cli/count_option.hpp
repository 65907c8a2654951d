// An option that takes a whole number.
#pragma once

#include <charconv>

#include "host/cli/command.hpp"

namespace envhost::host::cli {

template <class Count>
void count_option(Options& options, const char* name, Count& into, const char* about) {
  const auto take = [name, &into](const std::string& text) {
    std::int64_t count = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, count).ptr != end || count < 0) {
      throw Error{Code::invalid_argument,
                  std::string{name} + " takes a whole number, not " + in_quotes(text)};
    }
    into = count;
  };
  options.value(name, "N", take, about);
}

}  // namespace envhost::host::cli
