// Splits the response to a pull or a build, which has one JSON value on each line and may be cut
// anywhere.
#pragma once

#include <envhost/limits.hpp>
#include <functional>
#include <utility>

#include "text/json_path.hpp"

namespace envhost::docker {

class JsonLines {
 public:
  explicit JsonLines(std::function<void(const json::value&)> take) : take_{std::move(take)} {}

  void feed(std::string_view bytes) {
    for (const char c : bytes) {
      if (c == '\n') {
        take_(parse_or_null(std::exchange(line_, {})));
      } else if (line_.size() < limits::mib) {
        line_ += c;
      }
    }
  }

 private:
  std::function<void(const json::value&)> take_;
  std::string line_;
};

}  // namespace envhost::docker
