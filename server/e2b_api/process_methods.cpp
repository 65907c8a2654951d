// process.Process
#include <csignal>
#include <envhost/base64.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/streams.hpp>

#include "host/core/validator.hpp"
#include "server/e2b_api/daemon.hpp"

namespace envhost::host::e2b {
namespace {

constexpr std::size_t most_remembered = 1024;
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

// Also learns of those that were started by other routes, or before the server last started.
std::vector<std::shared_ptr<Process>> survey(Visit& visit, bool only_running) {
  const std::vector<ProcessSummary> listed = visit.call(ListProcesses{}).processes;
  const std::scoped_lock lock{visit.sandbox().tables};
  std::vector<std::shared_ptr<Process>> found;
  for (const ProcessSummary& summary : listed) {
    if (only_running && !summary.running) {
      continue;
    }
    std::shared_ptr<Process>& process = visit.sandbox().processes[summary.pid];
    if (!process || (process->id != summary.process_id && summary.running)) {
      process = std::make_shared<Process>(summary.process_id, summary.pid,
                                          json::object{{"cmd", summary.command}});
    }
    found.push_back(process);
  }
  return found;
}

void remember(Visit& visit, const std::shared_ptr<Process>& process) {
  Sandbox& sandbox = visit.sandbox();
  std::unique_lock lock{sandbox.tables};
  sandbox.processes[process->pid] = process;
  if (sandbox.processes.size() > most_remembered) {
    lock.unlock();
    const auto still_known = survey(visit, /*only_running=*/false);
    lock.lock();
    std::erase_if(sandbox.processes,
                  [](const auto& entry) { return entry.second.use_count() == 1; });
  }
}

std::shared_ptr<Process> chosen(Visit& visit, const json::object& request, bool must_run) {
  const json::object& selector = object_at(request, "process");
  std::int64_t pid = 0;
  FieldReader{selector}.optional("pid", pid);
  const std::string_view tag = text_at(selector, "tag");
  const auto all = survey(visit, must_run);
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

void type_into(Visit& visit, Process& process, const json::object& input) {
  const std::string bytes =
      base64::decode(std::string{text_at(input, input.contains("pty") ? "pty" : "stdin")});
  BytesSource source{bytes};
  const std::scoped_lock lock{process.typing};
  visit.call(WriteToProcess{{process.id}}, {.input = &source, .outlasts_client = true});
}

StringMap variables_for(Visit& visit, StringMap variables) {
  const Notes notes = visit.sandbox().notes();
  variables.insert(notes.env.begin(), notes.env.end());
  variables.insert({{"E2B_SANDBOX", "true"},
                    {"E2B_SANDBOX_ID", visit.sandbox().id()},
                    {"E2B_TEMPLATE_ID", notes.template_id}});
  if (visit.is_own_user()) {
    variables.emplace("HOME", visit.home());
  }
  return variables;
}

}  // namespace

void start_process(Visit& visit, const json::object& request) {
  const auto config = from_object<Config>(object_at(request, "process"));
  StartProcess start;
  start.argv = config.args;
  start.argv->insert(start.argv->begin(), config.cmd);
  start.cwd = visit.absolute(config.cwd);
  start.env = variables_for(visit, config.envs);
  start.pty = request.contains("pty");
  read_size(request, start);
  FieldReader{request}.optional("stdin", start.open_input);
  start.timeout_ms = timeout_ms_of(visit.exchange().head()).value_or(0);
  start.paced = true;
  std::optional<std::string> tag;
  FieldReader{request}.optional("tag", tag);
  StartProcess::Result started;
  try {
    started = visit.call(start, {.outlasts_client = true});
  } catch (const Error& error) {
    // A missing folder or program, which clients must not take for a missing process.
    throw Error{error.code() == Code::not_found ? Code::invalid_argument : error.code(),
                error.what()};
  }
  const auto process = std::make_shared<Process>(started.process_id, started.pid,
                                                 object_at(request, "process"), tag, start.pty);
  remember(visit, process);
  send_events_of(visit, *process, {});
}

void connect_process(Visit& visit, const json::object& request) {
  const std::optional<std::int64_t> timeout_ms = timeout_ms_of(visit.exchange().head());
  send_events_of(visit, *chosen(visit, request, /*must_run=*/false),
                 timeout_ms ? after_ms(*timeout_ms) : Deadline{});
}

json::object list_processes(Visit& visit, const json::object& /*request*/) {
  json::array processes;
  for (const auto& process : survey(visit, /*only_running=*/true)) {
    json::object item{{"pid", process->pid}, {"config", process->config}};
    if (process->tag) {
      item["tag"] = *process->tag;
    }
    processes.push_back(std::move(item));
  }
  return {{"processes", std::move(processes)}};
}

json::object send_input(Visit& visit, const json::object& request) {
  type_into(visit, *chosen(visit, request, /*must_run=*/true), object_at(request, "input"));
  return {};
}

void stream_input(Visit& visit, Source& requests) {
  std::shared_ptr<Process> process;
  while (const std::optional<json::object> message = read_message(requests)) {
    if (message->contains("start")) {
      process = chosen(visit, object_at(*message, "start"), /*must_run=*/true);
    } else if (!process) {
      throw Error{Code::invalid_argument, "the first message must be start"};
    } else if (message->contains("data")) {
      type_into(visit, *process, object_at(object_at(*message, "data"), "input"));
    }
  }
  plan_answers(visit.exchange());
  visit.exchange().responder().write(framed("{}"));
}

json::object close_stdin(Visit& visit, const json::object& request) {
  const auto process = chosen(visit, request, /*must_run=*/true);
  if (process->has_terminal) {
    throw Error{Code::invalid_argument, "a terminal's input cannot be closed; send Ctrl-D"};
  }
  WriteToProcess close{{process->id}};
  close.close = true;
  const std::scoped_lock lock{process->typing};
  visit.call(close);
  return {};
}

json::object send_signal(Visit& visit, const json::object& request) {
  const json::value* given = request.if_contains("signal");
  const bool kills = given != nullptr && (*given == "SIGNAL_SIGKILL" || *given == SIGKILL);
  if (!kills && (given == nullptr || (*given != "SIGNAL_SIGTERM" && *given != SIGTERM))) {
    throw Error{Code::unsupported, "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL"};
  }
  const auto process = chosen(visit, request, /*must_run=*/true);
  process->signalled_with = kills ? SIGKILL : SIGTERM;
  visit.call(TerminateProcess{{process->id}, kills ? "SIGKILL" : "SIGTERM", sigterm_grace_ms},
             {.outlasts_client = true});
  return {};
}

json::object update_process(Visit& visit, const json::object& request) {
  ResizeProcess resize{{chosen(visit, request, /*must_run=*/true)->id}};
  if (request.contains("pty")) {
    read_size(request, resize);
    visit.call(resize);
  }
  return {};
}

}  // namespace envhost::host::e2b
