#include "shell.hpp"

#include <envhost/base64.hpp>
#include <envhost/operations/commands.hpp>
#include <filesystem>

#include "text/random_id.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::derive {
namespace {

// As base64 and with its script, a piece in a command must fit Linux's 128 KiB for one argument.
constexpr std::size_t piece_in_command = 72 * limits::kib;
constexpr std::size_t piece_in_stdin = 768 * limits::kib;

constexpr const char* probe_script =
    R"sh(echo "envhost-name=$(uname -n)"; echo "envhost-directory=$(pwd)"; exit 3)sh";

// Finds the value of "envhost-NAME=". The prefix sets it apart from what a login script prints.
std::optional<std::string> probed_value(const std::string& output, const std::string& name) {
  const std::string key = "envhost-" + name;
  const std::size_t found = output.rfind(key + '=');
  if (found == std::string::npos) {
    return {};
  }
  const std::size_t start = found + key.size() + 1;
  return output.substr(start, output.find_first_of("\r\n", start) - start);
}

std::string own_input() {
  std::error_code closed;
  return std::filesystem::read_symlink("/proc/self/fd/0", closed);
}

std::string output_of(const link::Finished& run) {
  if (run.exit_code != 0) {
    throw Error{Code::unsupported, "cannot store a file there: " + link::last_lines(run.err)};
  }
  return run.out;
}

}  // namespace

Shell::Shell(const envhost_layer& backend, int cancel_fd) : backend_{&backend} {
  const link::Finished probe = call({{"command", probe_script}}, cancel_fd);
  first_directory_ = probed_value(probe.out, "directory").value_or("");
  machine_name_ = probed_value(probe.out, "name").value_or("");
  if (!first_directory_.starts_with('/')) {
    // `docker exec` and `ssh` fail like this while the machine is down, which may be temporary.
    if (const std::string cause = link::last_lines(probe.err);
        probe.exit_code != 0 && !cause.empty()) {
      throw Error{Code::unavailable,
                  cause + " (the backend's trial command failed with exit code " +
                      std::to_string(probe.exit_code) + "; is its machine running?)"};
    }
    throw Error{
        Code::unsupported,
        "its execute_command must run \"command\" with sh -c and return \"stdout\", but `" +
            std::string{probe_script} + "` gave " + in_quotes(link::last_lines(probe.out)) +
            (probe.err.empty() ? "" : " and on stderr " + in_quotes(link::last_lines(probe.err)))};
  }
  if (probe.exit_code != 3) {
    throw Error{Code::unsupported, "its execute_command returned \"exitCode\" " +
                                       std::to_string(probe.exit_code) + " for `exit 3`"};
  }
  try {
    // If the backend ignores "stdin", the command may get envhost's own input, or an endless one.
    const std::string echo_input =
        "[ \"$(readlink /proc/self/fd/0)\" != " + shell_quoted(own_input()) +
        " ] && [ ! -t 0 ] && timeout 2 cat";
    const link::Finished echo = call({{"command", echo_input}, {"stdin", "heard\n"}}, cancel_fd);
    // Input that arrives but never ends would keep each command waiting.
    takes_stdin_ = echo.exit_code == 0 && echo.out.find("heard") != std::string::npos;
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) {
      throw;
    }
  }
}

std::size_t Shell::largest_piece() const {
  return takes_stdin_ ? piece_in_stdin : piece_in_command;
}

link::Finished Shell::run(const std::string& script, std::string_view text, int cancel_fd) const {
  if (text.empty()) {
    return call({{"command", script}}, cancel_fd);
  }
  if (takes_stdin_) {
    return call({{"command", script}, {"stdin", text}}, cancel_fd);
  }
  return call({{"command", "echo " + std::string{text} + " | {\n" + script + "\n}"}}, cancel_fd);
}

link::Finished Shell::run_on_bytes(const std::string& script, std::string_view bytes,
                                   int cancel_fd) const {
  if (bytes.empty()) {
    return run(script, {}, cancel_fd);
  }
  constexpr const char* make_file =
      R"sh(file=$(mktemp || mktemp -p /var/tmp || mktemp -p "$HOME") && echo "envhost-file=$file")sh";
  const std::string file =
      shell_quoted(probed_value(output_of(run(make_file, {}, cancel_fd)), "file").value_or(""));
  const std::string append = "base64 -d >>" + file + " || { rm -f " + file + "; exit 1; }";
  for (std::size_t at = 0; at < bytes.size(); at += largest_piece()) {
    output_of(run(append, base64::encode(bytes.substr(at, largest_piece())), cancel_fd));
  }
  return run("exec <" + file + "; rm -f " + file + '\n' + script, {}, cancel_fd);
}

link::Finished Shell::call(json::object arguments, int cancel_fd) const {
  // The caller's context is left out: its user and output limit must not apply to these commands.
  const Result result =
      call_layer(*backend_, {.operation = ExecuteCommand::about.name,
                             .arguments = std::move(arguments),
                             .context = to_object(Context{.execution_id = random_id()}),
                             .cancel_fd = cancel_fd});
  const json::value* exit_code = result.object().if_contains("exitCode");
  if (exit_code == nullptr || !exit_code->is_int64()) {
    throw Error{Code::unsupported, "the result of its execute_command has no whole \"exitCode\""};
  }
  return {static_cast<int>(exit_code->get_int64()), std::string{text_at(result.object(), "stdout")},
          std::string{text_at(result.object(), "stderr")}};
}

}  // namespace envhost::derive
