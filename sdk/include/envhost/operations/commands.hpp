// Commands that run in the foreground.
#pragma once

#include <envhost/limits.hpp>
#include <envhost/operation.hpp>
#include <envhost/operations/encoding.hpp>

namespace envhost {

// What to run and where.
struct CommandLine {
  std::optional<std::string> command;
  std::optional<std::vector<std::string>> argv;
  std::optional<std::string> cwd;
  StringMap env;

  void fields(auto& field) {
    field.optional("command", command, "Shell text. Give this or argv.");
    field.optional("argv", argv, "A program and its arguments, run with no shell.");
    field.optional("cwd", cwd, "Where to run; by default the working directory.");
    field.optional("env", env, "Extra environment variables.");
  }
};

enum class CommandStatus : std::uint8_t { success, error, timeout };
BOOST_DESCRIBE_ENUM(CommandStatus, success, error, timeout)

// Streamed input is appended to `stdin`. A sink gets all output live, whatever the result keeps.
struct ExecuteCommand : CommandLine {
  static constexpr About about{
      .name = "execute_command",
      .summary =
          "Run a command and wait for it to end. Returns its exit code and output; of long output, "
          "the start and the end. A non-zero exit or a timeout is a normal result. It has no "
          "terminal and no input but stdin, so use start_process for servers, watchers and "
          "programs that prompt. Each call gets a fresh shell unless you give a shellId.",
      .open_world = true,
      .takes_user = true,
      .takes_bytes = true,
      .gives_bytes = true};

  std::string input;
  std::int64_t timeout_ms = 300'000;
  std::optional<std::int64_t> max_output_bytes;
  std::optional<std::string> shell_id;
  Encoding encoding = Encoding::text;

  void fields(auto& field) {
    CommandLine::fields(field);
    field.optional("stdin", input, "Text for its standard input.");
    field.optional("timeoutMs", timeout_ms, "Then it and all it started are killed. 0 for none.",
                   {.max = limits::timeout_ms});
    field.optional("maxOutputBytes", max_output_bytes,
                   "How much of stdout and stderr together to keep.", {.max = limits::read_bytes});
    field.optional("shellId", shell_id,
                   "Any name. Commands with the same one run in one lasting shell, which keeps its "
                   "directory, variables and functions, and so cwd and env too.");
    field.optional("encoding", encoding, "Of stdout and stderr in the result.");
  }

  struct Result {
    CommandStatus status = CommandStatus::success;
    std::int64_t exit_code = 0;
    std::string out;
    std::string err;
    std::int64_t out_bytes = 0;
    std::int64_t err_bytes = 0;
    bool truncated = false;
    bool lossy = false;
    std::int64_t duration_ms = 0;
    std::optional<bool> shell_ended;
    std::optional<std::string> note;
    std::optional<bool> out_of_memory{};

    void fields(auto& field) {
      field.required("status", status);
      field.required("exitCode", exit_code, "128+n after signal n.");
      field.required("stdout", out);
      field.required("stderr", err);
      field.required("stdoutBytes", out_bytes, "All that it printed, kept or not.");
      field.required("stderrBytes", err_bytes);
      field.required("truncated", truncated, "The middle of the output was left out.");
      field.required("lossy", lossy, "Bytes that are not UTF-8 were replaced.");
      field.required("durationMs", duration_ms);
      field.optional("shellEnded", shell_ended, "The next command of this shellId starts afresh.");
      field.optional("note", note, "What the sandbox kept it from, such as a refused connection.");
      field.optional("outOfMemory", out_of_memory, "A process was killed for memory meanwhile.");
    }
  };
};

inline void add_note(Result& result, std::string_view note) {
  const std::string earlier{text_at(result.object(), "note")};
  result.edit()["note"] = (earlier.empty() ? "" : earlier + ' ').append(note);
}

struct SignalCommand {
  static constexpr About about{
      .name = "signal_command",
      .summary = "Send a signal to a running execute_command, as Ctrl-C does in a terminal.",
      .effect = Effect::environment,
      .audience = Audience::operators};

  std::string target;
  std::string signal = "SIGINT";

  void fields(auto& field) {
    field.required("target", target, "The executionId of that call.");
    field.optional("signal", signal, "A signal's name or number.");
  }

  using Result = Nothing;
};

}  // namespace envhost
