#include "host/cli/program.hpp"

#include <csignal>

#include "host/cli/console.hpp"
#include "host/cli/parser.hpp"
#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

// Otherwise the next file opened would become the missing stream.
void fill_closed_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) {
      Fd{::open("/dev/null", O_RDWR)}.release();
    }
  }
}

void report(const Error& error, bool as_json, std::string_view hint = {}) {
  try {
    if (as_json) {
      print_json(error_object(error));
    } else {
      write_all(STDERR_FILENO, "envhost: " + printable(error.what(), "\n") + '\n');
      if (!hint.empty()) {
        write_all(STDERR_FILENO, "envhost: " + std::string{hint} + '\n');
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the exit code still tells
  }
}

int failure_code(const Parsed& parsed, int usual) {
  const bool passes = parsed.command != nullptr && parsed.command->usage().passes_exit_code;
  return passes ? exit_own_failure : usual;
}

int run_command(const Parsed& parsed) {
  Invocation invocation{parsed.globals};
  try {
    return parsed.command->run(invocation, parsed.words);
  } catch (...) {
    const Error error = current_error();
    if (const int signal = invocation.cancelling_signal(); signal != 0) {
      return exit_code_after(signal);
    }
    if (error.code() == Code::unavailable && nobody_reads_stdout()) {
      return exit_code_after(SIGPIPE);
    }
    report(error, parsed.globals.json, parsed.command->hint(error.code(), parsed.words));
    return failure_code(parsed, exit_failure);
  }
}

}  // namespace

int run(const Commands& commands, int argc, char** argv) {
  fill_closed_standard_streams();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);

  Parsed parsed;
  parsed.globals.arguments.assign(argv + std::min(argc, 1), argv + argc);
  try {
    parse(parsed.globals.arguments, commands, parsed);
  } catch (...) {
    report(current_error(), parsed.globals.json);
    return failure_code(parsed, exit_usage);
  }
  return parsed.command != nullptr ? run_command(parsed) : 0;
}

}  // namespace envhost::host::cli
