#include "tests/conformance/report.hpp"

#include <envhost/fd.hpp>
#include <envhost/variable.hpp>
#include <iostream>
#include <sstream>

namespace envhost::conformance {
namespace {

// In the order of Verdict.
constexpr std::array<std::string_view, 4> verdicts{"passed", "failed", "unsupported", "skipped"};
constexpr std::size_t first_column = 13;

void print(const std::string& text) { write_all(STDOUT_FILENO, text, "cannot write to stdout"); }

}  // namespace

RunningLine::RunningLine(const std::string& test)
    : is_shown_{::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"} {
  if (is_shown_) {
    // With wrapping off, since only one line can be erased.
    std::cerr << "\033[?7lrunning      " + test + "\033[?7h\r";
  }
}

RunningLine::~RunningLine() {
  if (is_shown_) {
    std::cerr << "\r\033[K";
  }
}

void Report::add(const std::string& test, const Outcome& outcome) {
  const auto index = static_cast<std::size_t>(outcome.verdict);
  ++counts_.at(index);
  if (as_json_) {
    rows_.push_back(
        json::object{{"name", test},
                     {"result", verdicts.at(index)},
                     {"reasons", json::array(outcome.reasons.begin(), outcome.reasons.end())}});
    return;
  }
  std::string row{outcome.verdict == Verdict::failed ? "FAILED" : verdicts.at(index)};
  row.resize(first_column, ' ');
  row += test + '\n';
  for (const std::string& reason : outcome.reasons) {
    std::istringstream lines{reason};
    std::size_t indent = first_column + 2;
    for (std::string line; std::getline(lines, line); indent = first_column + 4) {
      row += std::string(indent, ' ') + line + '\n';
    }
  }
  print(row);
}

void Report::finish() const {
  json::object whole{{"tests", rows_}};
  std::string summary;
  for (std::size_t index = 0; index < verdicts.size(); ++index) {
    whole[verdicts.at(index)] = counts_.at(index);
    summary += (index == 0 ? "\n" : ", ") + std::to_string(counts_.at(index)) + ' ';
    summary += verdicts.at(index);
  }
  if (!is_good() && count(Verdict::failed) == 0) {
    summary += ": no test could run";
  }
  print((as_json_ ? to_text(whole) : summary) + '\n');
}

bool Report::is_good() const { return count(Verdict::failed) == 0 && count(Verdict::passed) > 0; }

}  // namespace envhost::conformance
