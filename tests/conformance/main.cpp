// envhost-conformance [-c FILE] [--pipeline NAME] [--json] [--strict] [--timeout SECONDS] [FILTER]
// This is the program that `envhost conformance` execs. It runs the suite and prints the outcomes.
#include <getopt.h>

#include <array>
#include <charconv>
#include <csignal>
#include <envhost/call.hpp>
#include <envhost/document.hpp>
#include <envhost/fd.hpp>
#include <envhost/variable.hpp>
#include <iostream>
#include <sstream>

#include "host/core/printable.hpp"
#include "tests/conformance/isolation.hpp"
#include "tests/conformance/runner.hpp"
#include "tests/conformance/test_cases.hpp"

namespace envhost::conformance {
namespace {

struct Arguments {
  host::PipelineChoice choice{.settings_file = variable("ENVHOST_TEST_SETTINGS")};
  std::string filter = "*";
  std::chrono::seconds timeout{120};
  bool json = false;
  bool strict = false;
};

std::chrono::seconds seconds_in(std::string_view text) {
  int seconds = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), seconds);
  if (end != text.end() || seconds < 1 || seconds > 86'400) {
    throw Error{Code::invalid_argument,
                "--timeout takes whole seconds from 1 to 86400, not " + in_quotes(text)};
  }
  return std::chrono::seconds{seconds};
}

void parse(std::span<char*> words, Arguments& into) {
  const std::array<option, 6> options{{{"config", required_argument, nullptr, 'c'},
                                       {"pipeline", required_argument, nullptr, 'p'},
                                       {"timeout", required_argument, nullptr, 't'},
                                       {"json", no_argument, nullptr, 'j'},
                                       {"strict", no_argument, nullptr, 's'}}};
  const int count = static_cast<int>(words.size());
  int letter = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  while ((letter = ::getopt_long(count, words.data(), "c:", options.data(), nullptr)) != -1 &&
         letter != '?') {
    if (letter == 'c') {
      into.choice.settings_file = optarg;
    } else if (letter == 'p') {
      into.choice.name = optarg;
    } else if (letter == 't') {
      into.timeout = seconds_in(optarg);
    } else {
      (letter == 'j' ? into.json : into.strict) = true;
    }
  }
  if (letter == '?' || count - optind > 1) {
    throw Error{Code::invalid_argument, "see envhost conformance --help"};
  }
  if (optind < count) {
    into.filter = words[optind];
  }
}

// In the order of Verdict.
constexpr std::array<std::string_view, 4> verdicts{"passed", "failed", "unsupported", "skipped"};
constexpr std::size_t first_column = 13;

void print(const std::string& text) { write_all(STDOUT_FILENO, text, "cannot write to stdout"); }

// Shows the running test's name on stderr until destroyed, if stderr is a terminal.
class RunningLine {
 public:
  explicit RunningLine(const std::string& test);
  RunningLine(const RunningLine&) = delete;
  RunningLine& operator=(const RunningLine&) = delete;
  ~RunningLine();

 private:
  bool is_shown_;
};

// Prints a table row as each test ends, or one JSON object after the last test.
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

RunningLine::RunningLine(const std::string& test)
    : is_shown_{::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"} {
  if (is_shown_) {
    // Line wrapping is turned off, since only one line can be erased.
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

bool passes(const Arguments& arguments) {
  const std::vector<std::string> tests = tests_matching(arguments.filter);
  catch_interruptions();
  Runner runner{arguments.choice, arguments.timeout};
  runner.check_start();
  Report report{arguments.json};
  for (auto test = tests.begin(); test != tests.end() && interruption() == 0; ++test) {
    Outcome outcome = [&] {
      const RunningLine line{*test};
      return runner.run(*test);
    }();
    if (arguments.strict && outcome.verdict == Verdict::unsupported) {
      outcome.verdict = Verdict::failed;
    }
    if (interruption() == 0) {
      report.add(*test, outcome);
    }
  }
  if (interruption() == 0) {
    report.finish();
  }
  return report.is_good();
}

void print_error(const Error& error, bool as_json) {
  if (as_json) {
    const json::object body = to_body(error);
    std::cout << to_text(json::object{{"error", body}}) << '\n';
  } else {
    std::cerr << "envhost: " << host::printable(error.what(), "\n") << '\n';
  }
}

int run(std::span<char*> words) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  // Warnings, the same for each test, would drown the table.
  ::setenv("ENVHOST_LOG", "error", 0);  // NOLINT(concurrency-mt-unsafe): there is one thread
  Arguments arguments;
  int code = 2;
  try {
    parse(words, arguments);
    code = 1;
    code = passes(arguments) ? 0 : 1;
  } catch (...) {
    if (interruption() == 0) {
      print_error(current_error(), arguments.json);
    }
  }
  return interruption() != 0 ? 128 + interruption() : code;
}

}  // namespace
}  // namespace envhost::conformance

int main(int count, char** words) {
  return envhost::conformance::run({words, static_cast<std::size_t>(count)});
}
