// The methods of E2B's process.Process service.
#include <csignal>
#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>

#include "server/e2b_api/daemon.hpp"
#include "text/random_id.hpp"

namespace envhost::server::e2b {
namespace {

constexpr std::int64_t page_bytes = 512 * limits::kib;
// This covers all the output that is kept. A child that the process left may print for ever.
constexpr int max_pages_after_exit = 20;

std::string event(std::string_view kind, std::string_view fields) {
  return framed(std::string{R"({"event":{")"}.append(kind).append("\":").append(fields) + "}}");
}

std::string data_event(const Process& process, Channel channel, std::string_view bytes) {
  const char* stream = channel == Channel::data ? "stdout" : "stderr";
  return event("data", std::string{"{\""} + (process.has_terminal ? "pty" : stream) + "\":\"" +
                           base64::encode(bytes) + "\"}");
}

// Describes an exit in the words of Go's os package, which E2B's clients show.
json::object end_of(const Process& process, std::int64_t exit_code) {
  if (process.signalled_with != 0 && exit_code > 128 &&
      (exit_code - 128 == process.signalled_with || exit_code - 128 == SIGKILL)) {
    const char* status = exit_code - 128 == SIGKILL ? "signal: killed" : "signal: terminated";
    return {{"exitCode", -1}, {"status", status}, {"error", status}};
  }
  json::object end{{"exited", true}, {"status", "exit status " + std::to_string(exit_code)}};
  if (exit_code != 0) {
    end["exitCode"] = exit_code;
    end["error"] = json::value(end["status"]);
  }
  return end;
}

void raise_to(std::atomic<std::int64_t>& mark, std::int64_t offset) {
  for (std::int64_t old = mark; old < offset && !mark.compare_exchange_weak(old, offset);) {
  }
}

// Streams a process's events, from `start` to `end`.
void send_events_of(DaemonContext& context, Process& process, Deadline deadline) {
  http::Responder& responder = context.exchange().responder();
  ProcessOutput request{{process.id}, process.sent[0], process.sent[1]};
  request.max_bytes = page_bytes;
  request.raw = true;
  plan_responses(context.exchange(), R"({"event":{"keepalive":{}}})");
  responder.write(event("start", to_text(json::object{{"pid", process.pid}})));
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    if (channel != Channel::event && !bytes.empty()) {
      responder.write(data_event(process, channel, bytes));
    }
  }};
  const Streams streams{.output = &sink, .reader = random_id()};
  for (int pages_after_exit = 0;;) {
    request.wait_ms = wait_ms_until(deadline);
    const ProcessOutput::Result page = context.call(request, streams);
    raise_to(process.sent[0], request.stdout_offset = page.stdout_offset);
    raise_to(process.sent[1], request.stderr_offset = page.stderr_offset);
    if (page.dropped_bytes > 0) {
      sink.write(Channel::stderr_data,
                 "\n[envhost: " + std::to_string(page.dropped_bytes) +
                     " bytes of output were dropped before they were read]\n");
    }
    if (!page.running && (!page.has_more || ++pages_after_exit > max_pages_after_exit)) {
      if (page.timed_out.value_or(false)) {
        throw deadline_exceeded();
      }
      responder.write(event("end", to_text(end_of(process, page.exit_code.value_or(0)))));
      return;
    }
  }
}

constexpr std::size_t max_remembered = 1024;
constexpr std::int64_t sigterm_grace_ms = 10'000;

struct Config {
  std::string cmd;
  std::vector<std::string> args;
  StringMap envs;
  std::string cwd;

  void fields(auto& field) {
    field.required("cmd", cmd);
    field.optional("args", args);
    field.optional("envs", envs);
    field.optional("cwd", cwd);
  }
};

// The JSON of a protobuf message leaves out a zero.
template <class Request>
void read_size(const json::object& message, Request& request) {
  FieldReader size{object_at(object_at(message, "pty"), "size")};
  size.optional("rows", request.rows);
  size.optional("cols", request.columns);
}

// Also learns of processes that were started by other routes, or before the server last started.
std::vector<std::shared_ptr<Process>> sync_processes(DaemonContext& context, bool only_running) {
  const std::vector<ProcessSummary> listed = context.call(ListProcesses{}).processes;
  const std::scoped_lock lock{context.sandbox().tables_mutex};
  std::vector<std::shared_ptr<Process>> found;
  for (const ProcessSummary& summary : listed) {
    if (only_running && !summary.running) {
      continue;
    }
    std::shared_ptr<Process>& process = context.sandbox().processes[summary.pid];
    if (!process || (process->id != summary.process_id && summary.running)) {
      process = std::make_shared<Process>(summary.process_id, summary.pid,
                                          json::object{{"cmd", summary.command}});
    }
    found.push_back(process);
  }
  return found;
}

void remember(DaemonContext& context, const std::shared_ptr<Process>& process) {
  Sandbox& sandbox = context.sandbox();
  std::unique_lock lock{sandbox.tables_mutex};
  sandbox.processes[process->pid] = process;
  if (sandbox.processes.size() > max_remembered) {
    lock.unlock();
    const auto still_known = sync_processes(context, /*only_running=*/false);
    lock.lock();
    std::erase_if(sandbox.processes,
                  [](const auto& entry) { return entry.second.use_count() == 1; });
  }
}

std::shared_ptr<Process> selected_process(DaemonContext& context, const json::object& request,
                                          bool must_run) {
  const json::object& selector = object_at(request, "process");
  std::int64_t pid = 0;
  FieldReader{selector}.optional("pid", pid);
  const std::string_view tag = text_at(selector, "tag");
  const auto all = sync_processes(context, must_run);
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const auto& process) {
    return tag.empty() ? process->pid == pid : process->tag == tag;
  });
  if (found == all.rend()) {
    throw Error{Code::not_found,
                "process with " +
                    (tag.empty() ? "pid " + std::to_string(pid) : "tag " + in_quotes(tag)) +
                    " not found"};
  }
  return *found;
}

void write_input(DaemonContext& context, Process& process, const json::object& input) {
  const std::string bytes =
      base64::decode(std::string{text_at(input, input.contains("pty") ? "pty" : "stdin")});
  BytesSource source{bytes};
  const std::scoped_lock lock{process.input_mutex};
  context.call(WriteToProcess{{process.id}}, {.input = &source, .outlasts_client = true});
}

StringMap variables_for(DaemonContext& context, StringMap variables) {
  const Notes notes = context.sandbox().notes();
  variables.insert(notes.env.begin(), notes.env.end());
  variables.insert({{"E2B_SANDBOX", "true"},
                    {"E2B_SANDBOX_ID", context.sandbox().id()},
                    {"E2B_TEMPLATE_ID", notes.template_id}});
  if (context.is_own_user()) {
    variables.emplace("HOME", context.home());
  }
  return variables;
}

}  // namespace

void start_process(DaemonContext& context, const json::object& request) {
  const auto config = from_object<Config>(object_at(request, "process"));
  StartProcess start;
  start.argv = config.args;
  start.argv->insert(start.argv->begin(), config.cmd);
  start.cwd = context.absolute(config.cwd);
  start.env = variables_for(context, config.envs);
  start.pty = request.contains("pty");
  read_size(request, start);
  FieldReader{request}.optional("stdin", start.open_input);
  start.timeout_ms = timeout_ms_of(context.exchange().head()).value_or(0);
  start.paced = true;
  std::optional<std::string> tag;
  FieldReader{request}.optional("tag", tag);
  StartProcess::Result started;
  try {
    started = context.call(start, {.outlasts_client = true});
  } catch (const Error& error) {
    // Clients must not mistake a missing folder or program for a missing process.
    throw Error{error.code() == Code::not_found ? Code::invalid_argument : error.code(),
                error.what()};
  }
  const auto process = std::make_shared<Process>(started.process_id, started.pid,
                                                 object_at(request, "process"), tag, start.pty);
  remember(context, process);
  send_events_of(context, *process, {});
}

void connect_process(DaemonContext& context, const json::object& request) {
  const std::optional<std::int64_t> timeout_ms = timeout_ms_of(context.exchange().head());
  send_events_of(context, *selected_process(context, request, /*must_run=*/false),
                 timeout_ms ? after_ms(*timeout_ms) : Deadline{});
}

json::object list_processes(DaemonContext& context, const json::object& /*request*/) {
  json::array processes;
  for (const auto& process : sync_processes(context, /*only_running=*/true)) {
    json::object item{{"pid", process->pid}, {"config", process->config}};
    if (process->tag) {
      item["tag"] = *process->tag;
    }
    processes.push_back(std::move(item));
  }
  return {{"processes", std::move(processes)}};
}

json::object send_input(DaemonContext& context, const json::object& request) {
  write_input(context, *selected_process(context, request, /*must_run=*/true),
              object_at(request, "input"));
  return {};
}

void stream_input(DaemonContext& context, Source& requests) {
  std::shared_ptr<Process> process;
  while (const std::optional<json::object> message = read_message(requests)) {
    if (message->contains("start")) {
      process = selected_process(context, object_at(*message, "start"), /*must_run=*/true);
    } else if (!process) {
      throw Error{Code::invalid_argument, "the first message must be start"};
    } else if (message->contains("data")) {
      write_input(context, *process, object_at(object_at(*message, "data"), "input"));
    }
  }
  plan_responses(context.exchange());
  context.exchange().responder().write(framed("{}"));
}

json::object close_stdin(DaemonContext& context, const json::object& request) {
  const auto process = selected_process(context, request, /*must_run=*/true);
  if (process->has_terminal) {
    throw Error{Code::invalid_argument, "a terminal's input cannot be closed; send Ctrl-D"};
  }
  WriteToProcess close{{process->id}};
  close.close = true;
  const std::scoped_lock lock{process->input_mutex};
  context.call(close);
  return {};
}

json::object send_signal(DaemonContext& context, const json::object& request) {
  const json::value* given = request.if_contains("signal");
  const bool kills = given != nullptr && (*given == "SIGNAL_SIGKILL" || *given == SIGKILL);
  if (!kills && (given == nullptr || (*given != "SIGNAL_SIGTERM" && *given != SIGTERM))) {
    throw Error{Code::unsupported, "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL"};
  }
  const auto process = selected_process(context, request, /*must_run=*/true);
  process->signalled_with = kills ? SIGKILL : SIGTERM;
  context.call(TerminateProcess{{process->id}, kills ? "SIGKILL" : "SIGTERM", sigterm_grace_ms},
               {.outlasts_client = true});
  return {};
}

json::object update_process(DaemonContext& context, const json::object& request) {
  ResizeProcess resize{{selected_process(context, request, /*must_run=*/true)->id}};
  if (request.contains("pty")) {
    read_size(request, resize);
    context.call(resize);
  }
  return {};
}

}  // namespace envhost::server::e2b
