// Processes that run in the background.
#pragma once

#include <envhost/operations/commands.hpp>

namespace envhost {

inline constexpr Rules terminal_size{.min = 1, .max = 10'000};

struct StartProcess : CommandLine {
  static constexpr About about{
      .name = "start_process",
      .summary =
          "Start a command in the background and return its processId at once. Use it for servers, "
          "watchers, long builds and programs that prompt. Then use process_output, "
          "write_to_process and terminate_process. It ends with the environment at the latest.",
      .open_world = true,
      .takes_user = true};

  bool pty = false;
  std::int64_t rows = 24;
  std::int64_t columns = 80;
  std::int64_t timeout_ms = 0;
  bool open_input = true;
  bool paced = false;
  bool attended = false;
  std::optional<std::string> shell_id{};
  bool restart = false;

  void fields(auto& field) {
    CommandLine::fields(field);
    field.optional("pty", pty,
                   "Give it a terminal, for programs that prompt or that buffer their output "
                   "without one. All output then arrives as stdout.");
    field.optional("rows", rows, "Of the terminal.", terminal_size);
    field.optional("columns", columns, "Of the terminal.", terminal_size);
    field.optional("timeoutMs", timeout_ms, "Then it and all it started are killed. 0 for none.",
                   {.max = limits::timeout_ms});
    field.optional(
        "shellId", shell_id,
        "Start with a copy of that lasting shell's directory, variables and bash functions.");
    field.optional("openInput", open_input, "If false and with no terminal, its input is empty.",
                   {.operator_only = true});
    field.optional(
        "paced", paced,
        "Hold it back rather than drop output that nobody has read, unless nobody has "
        "read for 10 seconds. Its timeout, and a wait for output, end with its own process.",
        {.operator_only = true});
    field.optional("attended", attended,
                   "With paced: it is a person's foreground program. It waits for its reader, and "
                   "its input waits for it, however long that takes.",
                   {.operator_only = true});
    field.optional("restart", restart, "Start it again in each fork that is made while it runs.",
                   {.operator_only = true});
  }

  struct Result {
    std::string process_id;
    std::int64_t pid = 0;

    void fields(auto& field) {
      field.required("processId", process_id);
      field.required("pid", pid, "Its id inside the environment.");
    }
  };
};

struct ProcessArgument {
  std::string process_id;
  void fields(auto& field) { field.required("processId", process_id, "From start_process."); }
};

struct ProcessState {
  bool running = false;
  std::optional<std::int64_t> exit_code;
  std::optional<bool> timed_out;

  void fields(auto& field) {
    field.required("running", running);
    field.optional("exitCode", exit_code, "Once it has ended; 128+n after signal n.");
    field.optional("timedOut", timed_out, "It was killed at its timeoutMs.");
  }
};

// The fields of the event that follows a background process's end.
struct ProcessExited {
  static constexpr std::string_view type = "process_exited";

  std::string process_id;
  std::int64_t exit_code = 0;
  std::string execution_id;

  void fields(auto& field) {
    field.required("processId", process_id);
    field.required("exitCode", exit_code);
    field.optional("executionId", execution_id, "Of the call that started it.");
  }
};

struct ProcessStatus : ProcessArgument {
  static constexpr About about{
      .name = "process_status",
      .summary = "Tell whether a background process still runs, and its exit code if not.",
      .effect = Effect::none};
  using Result = ProcessState;
};

struct ProcessOutput : ProcessArgument {
  static constexpr About about{
      .name = "process_output",
      .summary =
          "Read a background process's output. Reading consumes nothing: pass back the two offsets "
          "from the last result to get only what is new. Set waitMs to wait for new output or for "
          "its end instead of polling.",
      .effect = Effect::none,
      .gives_bytes = true};

  std::int64_t stdout_offset = 0;
  std::int64_t stderr_offset = 0;
  std::int64_t wait_ms = 0;
  std::optional<std::int64_t> max_bytes;
  Encoding encoding = Encoding::text;
  bool raw = false;
  std::optional<std::int64_t> tail{};

  void fields(auto& field) {
    ProcessArgument::fields(field);
    field.optional("stdoutOffset", stdout_offset, "The first byte of stdout to return.");
    field.optional("stderrOffset", stderr_offset, "The first byte of stderr to return.");
    field.optional("waitMs", wait_ms, "How long to wait if there is nothing new.",
                   {.max = limits::wait_ms});
    field.optional("tail", tail, "Skip to the last so many lines of each stream.", {.min = 1});
    field.optional("maxBytes", max_bytes, "Of stdout and stderr together.",
                   {.min = 8, .max = limits::read_bytes});
    field.optional("encoding", encoding, "Of stdout and stderr in the result.");
    field.optional("raw", raw, "Send the exact bytes as a stream, not in the result.",
                   {.operator_only = true});
  }

  struct Result : ProcessState {
    std::string out;
    std::string err;
    std::int64_t stdout_offset = 0;
    std::int64_t stderr_offset = 0;
    std::int64_t dropped_bytes = 0;
    std::optional<std::string> note;
    bool has_more = false;
    bool lossy = false;

    void fields(auto& field) {
      field.required("stdout", out);
      field.required("stderr", err);
      field.required("stdoutOffset", stdout_offset, "Where to go on.");
      field.required("stderrOffset", stderr_offset, "Where to go on.");
      ProcessState::fields(field);
      field.required("droppedBytes", dropped_bytes, "Asked for, but too old to have been kept.");
      field.optional("note", note, "As for execute_command.");
      field.required("hasMore", has_more, "More output is waiting already.");
      field.required("lossy", lossy, "Bytes that are not UTF-8 were replaced.");
    }
  };
};

// Streamed input is appended to `input`.
struct WriteToProcess : ProcessArgument {
  static constexpr About about{
      .name = "write_to_process",
      .summary =
          "Send text to a background process's standard input, such as the answer to a prompt. "
          "With a terminal, \\u0003 is Ctrl-C. Read the reply with process_output.",
      .open_world = true,
      .takes_bytes = true};

  std::string input;
  bool press_enter = false;
  bool close = false;

  void fields(auto& field) {
    ProcessArgument::fields(field);
    field.required("input", input, "The text; may be empty.");
    field.optional("pressEnter", press_enter, "End it with a line break.");
    field.optional("close", close, "Then signal the end of input.");
  }

  struct Result {
    std::int64_t size = 0;
    void fields(auto& field) { field.required("size", size, "Bytes sent."); }
  };
};

struct TerminateProcess : ProcessArgument {
  static constexpr About about{
      .name = "terminate_process",
      .summary =
          "End a background process and everything it started. They get the signal, and are "
          "killed if they outlast graceMs. Its output stays readable.",
      .effect = Effect::environment};

  std::string signal = "SIGTERM";
  std::int64_t grace_ms = 2000;

  void fields(auto& field) {
    ProcessArgument::fields(field);
    field.optional("signal", signal, "A signal's name or number.");
    field.optional("graceMs", grace_ms, "How long they get to end by themselves.",
                   {.max = limits::wait_ms});
  }

  struct Result {
    std::int64_t exit_code = 0;
    void fields(auto& field) { field.required("exitCode", exit_code, "128+n after signal n."); }
  };
};

struct ProcessSummary : ProcessState {
  std::string process_id;
  std::int64_t pid = 0;
  std::string command;
  std::string started;

  void fields(auto& field) {
    field.required("processId", process_id);
    field.required("pid", pid);
    field.required("command", command, "The start of its command line.");
    field.required("started", started);
    ProcessState::fields(field);
  }
};

struct ListProcesses : Nothing {
  static constexpr About about{
      .name = "list_processes",
      .summary = "List the background processes, running and lately ended, oldest first.",
      .effect = Effect::none};

  struct Result {
    std::vector<ProcessSummary> processes;
    void fields(auto& field) { field.required("processes", processes); }
  };
};

struct ResizeProcess : ProcessArgument {
  static constexpr About about{.name = "resize_process",
                               .summary = "Change the size of a background process's terminal.",
                               .effect = Effect::environment,
                               .audience = Audience::operators,
                               .destructive = false};

  std::int64_t rows = 0;
  std::int64_t columns = 0;

  void fields(auto& field) {
    ProcessArgument::fields(field);
    field.required("rows", rows, "Its new height.", terminal_size);
    field.required("columns", columns, "Its new width.", terminal_size);
  }

  using Result = Nothing;
};

}  // namespace envhost
