#include <envhost/base64.hpp>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/process/background_process.hpp"
#include "guest/process/descendants.hpp"
#include "guest/process/shell_copy.hpp"

namespace envhost::guest {
namespace {

constexpr std::ptrdiff_t most_running = 256;
constexpr std::size_t most_ended = 256;
constexpr std::size_t most_ended_bytes = 64 * limits::mib;

std::shared_ptr<BackgroundProcess> find(const ProcessArgument& request, const Scope& scope) {
  return scope.session.state.processes.find(request.process_id);
}

}  // namespace

ProcessSummary ProcessTable::start(const StartProcess& request, Scope& scope) {
  if (request.restart && request.shell_id) {
    throw Error{Code::invalid_argument,
                "a fork has no lasting shell to start it in; give restart or shellId, not both"};
  }
  const Fd script = request.shell_id ? script_in_copy_of_shell(request, scope) : Fd{};
  const std::lock_guard lock{mutex_};
  forget_unused();
  if (std::ranges::count_if(processes_, [](const auto& one) { return !one->is_over(); }) >=
      most_running) {
    throw Error{Code::busy, std::to_string(most_running) +
                                " background processes are running; terminate some first"};
  }
  return processes_.emplace_back(BackgroundProcess::start(request, script, scope))->summary();
}

// Drops the least recently used of the ended processes. Dropping the oldest instead would lose a
// long command as soon as it ends, before its reader has the rest of the output.
void ProcessTable::forget_unused() {
  std::vector<std::pair<Clock::time_point, Processes::iterator>> ended;
  for (auto process = processes_.begin(); process != processes_.end(); ++process) {
    if ((*process)->is_over()) {
      ended.emplace_back((*process)->last_use(), process);
    }
  }
  std::ranges::sort(ended, std::greater{});
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const auto& [last_use, process] : ended) {
    bytes += (*process)->kept_bytes();
    if (++count > most_ended || bytes > most_ended_bytes) {
      process->reset();
    }
  }
  std::erase(processes_, nullptr);
}

std::shared_ptr<BackgroundProcess> ProcessTable::find(const std::string& id) const {
  const std::lock_guard lock{mutex_};
  for (const auto& process : processes_) {
    if (process->id() == id) {
      return process;
    }
  }
  throw Error{Code::not_found,
              "the process id " + in_quotes(id) +
                  " is unknown or has expired; list_processes shows the known ones"};
}

ProcessTable::Processes ProcessTable::all() const {
  const std::lock_guard lock{mutex_};
  return processes_;
}

StartProcess::Result answer(const StartProcess& request, Scope& scope) {
  const ProcessSummary process = scope.session.state.processes.start(request, scope);
  return {.process_id = process.process_id, .pid = process.pid};
}

ProcessStatus::Result answer(const ProcessStatus& request, Scope& scope) {
  return find(request, scope)->summary();
}

ProcessOutput::Result answer(const ProcessOutput& request, Scope& scope) {
  const bool as_text = !request.raw && request.encoding == Encoding::text;
  const auto limit = static_cast<std::size_t>(request.max_bytes.value_or(scope.output_limit()));
  ProcessOutput::Result result = find(request, scope)->read(request, limit, as_text, scope.call);
  for (const auto& [channel, bytes] :
       {std::pair{Channel::data, &result.out}, std::pair{Channel::stderr_data, &result.err}}) {
    if (request.raw) {
      scope.sink().write(channel, std::exchange(*bytes, {}));
    } else if (!as_text) {
      *bytes = base64::encode(*bytes);
    } else if (utf8::repair(*bytes)) {
      result.lossy = true;
    }
  }
  return result;
}

WriteToProcess::Result answer(const WriteToProcess& request, Scope& scope) {
  return {.size = find(request, scope)->feed(request, scope.call)};
}

TerminateProcess::Result answer(const TerminateProcess& request, Scope& scope) {
  return {.exit_code = find(request, scope)
                           ->terminate(signal_named(request.signal), after_ms(request.grace_ms),
                                       scope.call)};
}

ListProcesses::Result answer(const ListProcesses& /*request*/, Scope& scope) {
  ListProcesses::Result result;
  for (const auto& process : scope.session.state.processes.all()) {
    result.processes.push_back(process->summary());
  }
  return result;
}

wire::ListRestarts::Result answer(const wire::ListRestarts& /*request*/, Scope& scope) {
  wire::ListRestarts::Result result;
  for (const auto& process : scope.session.state.processes.all()) {
    if (const std::optional<wire::Restart>& restart = process->restart();
        restart && !process->is_over()) {
      result.restarts.push_back(*restart);
    } else if (!process->is_over()) {
      result.others.push_back(process->summary().command);
    }
  }
  return result;
}

ResizeProcess::Result answer(const ResizeProcess& request, Scope& scope) {
  find(request, scope)->resize(request);
  return {};
}

WaitForProcess::Result answer(const WaitForProcess& request, Scope& scope) {
  return find(request, scope)->wait_until_done(request, scope.call);
}

wire::MarkActivity::Result answer(const wire::MarkActivity& /*request*/, Scope& /*scope*/) {
  return {activity_mark(::getpid())};
}

}  // namespace envhost::guest
