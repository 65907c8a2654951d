// The table of outcomes, a row as each test ends, or one JSON object after the last.
#pragma once

#include <array>
#include <envhost/document.hpp>

#include "tests/conformance/isolation.hpp"

namespace envhost::conformance {

// Names a test on stderr for as long as it lives, if that is a terminal.
class RunningLine {
 public:
  explicit RunningLine(const std::string& test);
  RunningLine(const RunningLine&) = delete;
  RunningLine& operator=(const RunningLine&) = delete;
  ~RunningLine();

 private:
  bool is_shown_;
};

class Report {
 public:
  explicit Report(bool as_json) : as_json_{as_json} {}

  void add(const std::string& test, const Outcome& outcome);
  void finish() const;
  // Nothing failed, and something passed.
  [[nodiscard]] bool is_good() const;

 private:
  [[nodiscard]] int count(Verdict verdict) const {
    return counts_.at(static_cast<std::size_t>(verdict));
  }

  bool as_json_;
  std::array<int, 4> counts_{};
  json::array rows_;
};

}  // namespace envhost::conformance
