#include "guest/process/process_table.hpp"

namespace envhost::guest {
namespace {

constexpr std::ptrdiff_t most_running = 256;
constexpr std::size_t most_ended = 256;
constexpr std::size_t most_ended_bytes = 64 * limits::mib;

}  // namespace

ProcessSummary ProcessTable::start(const StartProcess& request, const Scope& scope) {
  const std::lock_guard lock{mutex_};
  forget_unused();
  if (std::ranges::count_if(processes_, [](const auto& one) { return !one->is_over(); }) >=
      most_running) {
    throw Error{Code::busy, std::to_string(most_running) +
                                " background processes are running; terminate some first"};
  }
  return processes_.emplace_back(BackgroundProcess::start(request, scope))->summary();
}

// Not by their start, or a long command would go as it ends, before its reader has the rest.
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

}  // namespace envhost::guest
