// envhost-conformance [-c FILE] [--pipeline NAME] [--json] [--strict] [--timeout SECONDS] [FILTER]
// `envhost conformance` becomes this program, and so keeps the suite out of every other start.
#include <getopt.h>

#include <charconv>
#include <csignal>
#include <envhost/call.hpp>
#include <envhost/fd.hpp>
#include <envhost/variable.hpp>
#include <iostream>

#include "host/core/printable.hpp"
#include "tests/conformance/catalogue.hpp"
#include "tests/conformance/report.hpp"
#include "tests/conformance/trial.hpp"

namespace envhost::conformance {
namespace {

struct Arguments {
  host::PipelineChoice choice{.settings_file = variable("ENVHOST_TEST_SETTINGS")};
  std::string filter = "*";
  std::chrono::seconds patience{120};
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
      into.patience = seconds_in(optarg);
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

bool passes(const Arguments& arguments) {
  const std::vector<std::string> tests = tests_matching(arguments.filter);
  catch_interruptions();
  Trial trial{arguments.choice, arguments.patience};
  trial.check_start();
  Report report{arguments.json};
  for (auto test = tests.begin(); test != tests.end() && interruption() == 0; ++test) {
    Outcome outcome = [&] {
      const RunningLine line{*test};
      return trial.run(*test);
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

void tell(const Error& error, bool as_json) {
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
      tell(current_error(), arguments.json);
    }
  }
  return interruption() != 0 ? 128 + interruption() : code;
}

}  // namespace
}  // namespace envhost::conformance

int main(int count, char** words) {
  return envhost::conformance::run({words, static_cast<std::size_t>(count)});
}
