// A process from start_process. A thread of its own collects its output, so any number of
// readers can follow it. None can hold it up, unless it is paced.
#pragma once

#include <envhost/operations/processes.hpp>
#include <list>
#include <memory>

#include "guest/process/job.hpp"
#include "guest/process/output_log.hpp"
#include "guest/process/pace.hpp"
#include "guest/process/pipes.hpp"
#include "guest/process/terminal.hpp"

namespace envhost::guest {

class EventHub;

class BackgroundProcess final : Sink {
 public:
  static std::shared_ptr<BackgroundProcess> start(const StartProcess& request, const Scope& scope);

  [[nodiscard]] const std::string& id() const { return summary_.process_id; }
  [[nodiscard]] ProcessSummary summary() const;
  // Nothing of it runs any more.
  [[nodiscard]] bool is_over() const;
  [[nodiscard]] std::size_t kept_bytes() const;
  // When it ended or was last read, whichever is later.
  [[nodiscard]] Clock::time_point last_use() const;

  // Gives exact bytes, but never half a character while `whole_characters` is set.
  ProcessOutput::Result read(const ProcessOutput& request, std::size_t limit, bool whole_characters,
                             const Call& call);
  std::int64_t feed(const WriteToProcess& request, const Call& call);
  void resize(const ResizeProcess& request);
  std::int64_t terminate(int signal, Deadline kill_at, const Call& call);

 private:
  BackgroundProcess(const StartProcess& request, const Scope& scope);

  void collect(EventHub& events);
  Deadline hold_back(std::span<pollfd> pipes) const;
  void write(Channel channel, std::string_view bytes) override;
  void notify() const;
  bool wait(std::unique_lock<std::mutex>& lock, Deadline deadline, const Call& call);
  Fd borrow_input() const;

  bool has_terminal_;
  std::string execution_id_;
  std::optional<OutputPipes> output_;

  mutable std::mutex mutex_;
  ProcessSummary summary_;
  std::unique_ptr<Job> job_;  // gone once it is over
  Fd input_;
  Fd their_terminal_;  // held, or the terminal would end whenever no process has it open
  Typist typist_;
  std::array<OutputLog, 2> logs_;
  std::shared_ptr<Pace> pace_;  // only if it is paced, and until it is over
  std::list<const Flag*> waiting_;
  Clock::time_point last_use_;
};

}  // namespace envhost::guest
