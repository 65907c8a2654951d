#include "guest/process/background_process.hpp"

#include <csignal>
#include <thread>

#include "guest/guest_state.hpp"
#include "guest/process/shell_copy.hpp"
#include "guest/session.hpp"
#include "paths/real_path.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"

namespace envhost::guest {
namespace {

constexpr std::int64_t input_stall_ms = 10'000;

std::string start_of(const CommandLine& line) {
  std::string text = line.command.value_or("");
  for (const std::string& word : line.argv.value_or(std::vector<std::string>{})) {
    text += (text.empty() ? "" : " ") + word;
  }
  return std::string{utf8::without_partial_end(std::string_view{text}.substr(0, 200))};
}

std::int64_t feed_all(InputFeeder feeder, const Call& call, bool is_patient = false) {
  while (!feeder.is_done()) {
    std::array fds{feeder.watch(), pollfd{call.cancel_fd, POLLIN, 0}};
    if (!poll_until(fds, is_patient || feeder.is_idle() ? Deadline{} : after_ms(input_stall_ms))) {
      throw Error{Code::busy, "the process is not reading its input; it took " +
                                  std::to_string(feeder.bytes_fed()) + " bytes of this"};
    }
    call.throw_if_cancelled();
    feeder.step();
  }
  if (feeder.was_refused()) {
    throw Error{Code::invalid_argument, "the process has closed its input"};
  }
  return feeder.bytes_fed();
}

}  // namespace

std::shared_ptr<BackgroundProcess> BackgroundProcess::start(const StartProcess& request,
                                                            const Fd& script, const Scope& scope) {
  std::shared_ptr<BackgroundProcess> process{new BackgroundProcess{request, script, scope}};
  std::thread{[process, &events = scope.session.state.events] {
    process->collect(events);
  }}.detach();
  return process;
}

BackgroundProcess::BackgroundProcess(const StartProcess& request, const Fd& script,
                                     const Scope& scope)
    : has_terminal_{request.pty},
      is_attended_{request.attended},
      execution_id_{scope.context.execution_id} {
  if (request.restart) {
    const WorkspaceView workspace = scope.workspace();
    const std::filesystem::path folder = workspace.find_directory(request.cwd.value_or(".")).path;
    restart_.emplace(request, scope.context.user).request.cwd =
        lies_in(folder.native(), workspace.path()) ? folder.lexically_relative(workspace.path())
                                                   : folder;
  }
  CommandLine line = request;  // NOLINT(*-slicing): only the command line is needed
  std::array<Fd, 3> theirs;
  if (has_terminal_) {
    line.env.emplace("TERM", "xterm-256color");
    Terminal terminal = Terminal::open(request.rows, request.columns);
    theirs = {terminal.theirs.duplicate(), terminal.theirs.duplicate(), std::move(terminal.theirs)};
    their_terminal_ = theirs[0].duplicate();
    input_ = terminal.ours.duplicate();
    output_.emplace(std::move(terminal.ours), Fd{});
  } else {
    std::array pipes{Pipe::make(), Pipe::make(), Pipe::make()};
    theirs = {std::move(pipes[0].read), std::move(pipes[1].write), std::move(pipes[2].write)};
    input_ = std::move(pipes[0].write);
    set_nonblocking(input_.get());
    if (!request.open_input) {
      input_.reset();
    }
    output_.emplace(std::move(pipes[1].read), std::move(pipes[2].read));
  }
  if (request.paced) {
    backpressure_ = std::make_shared<Backpressure>(request.attended);
  }
  Launch launch = plan_launch(line, scope, has_terminal_);
  launch.fds = {theirs[0].get(), theirs[1].get(), theirs[2].get()};
  launch.timeout_ms = request.timeout_ms;
  if (script) {
    run_script_instead(launch, script, scope);
  }
  launch.background = true;
  launch.timeout_covers_descendants = !request.paced;
  job_ = std::make_unique<Job>(scope.session.state.keepers, launch);
  job_->update();
  if (const std::optional<Exit>& exit = job_->exit(); exit && !exit->exec_error.empty()) {
    throw Error{exit->code == 127 ? Code::not_found : Code::permission_denied,
                "cannot run " + exit->exec_error};
  }
  attended_count += is_attended_ ? 1 : 0;
  summary_.running = true;
  summary_.process_id = "p-" + random_id();
  summary_.pid = job_->pid();
  summary_.command = start_of(request);
  summary_.started = timestamp(wall_time());
}

void BackgroundProcess::collect(EventHub& events) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor made it
  OutputPipes output = std::move(*output_);
  for (bool over = false; !over;) {
    std::array fds{output.watch_out(), output.watch_err(), pollfd{job_->report_fd(), POLLIN, 0},
                   pollfd{-1, POLLIN, 0}};
    const Deadline held_until = hold_back(std::span{fds}.first(2));
    fds[3].fd = held_until ? backpressure_->advanced().fd() : -1;
    poll_until(fds, held_until);
    output.pass_ready(fds, *this);
    if (fds[2].revents == 0) {
      continue;
    }
    job_->update();
    output.drain(*this);  // a reader that sees the exit must find all of the output
    const Exit exit = job_->exit().value_or(Exit{});
    if (summary_.running) {
      events.publish(
          ProcessExited::type,
          to_text(to_object(ProcessExited{summary_.process_id, exit.code, execution_id_})));
    }
    const std::lock_guard lock{mutex_};
    summary_.running = false;
    summary_.exit_code = exit.code;
    summary_.timed_out = exit.timed_out ? std::optional{true} : std::nullopt;
    over = job_->is_over();
    if (over) {
      last_use_ = Clock::now();
      job_.reset();
      attended_count -= is_attended_ ? 1 : 0;
      backpressure_.reset();
      input_.reset();
      their_terminal_.reset();
    }
    notify();
  }
}

// Takes the pipes that must wait for readers out of the poll, and returns when to check them again.
Deadline BackgroundProcess::hold_back(std::span<pollfd> pipes) const {
  if (!backpressure_) {
    return {};
  }
  const std::lock_guard lock{mutex_};
  backpressure_->advanced().lower();
  Deadline until;
  for (std::size_t stream = 0; stream < pipes.size(); ++stream) {
    if (const Deadline hold = backpressure_->hold(stream, logs_.at(stream))) {
      pipes[stream].fd = -1;
      until = until ? std::min(until, hold) : hold;
    }
  }
  return until;
}

void BackgroundProcess::write(Channel channel, std::string_view bytes) {
  const std::lock_guard lock{mutex_};
  logs_.at(channel == Channel::data ? 0 : 1).append(bytes);
  notify();
}

void BackgroundProcess::notify() const {
  for (const Flag* flag : waiting_) {
    flag->raise();
  }
}

// Waits for new output or a change of state. Returns false if the deadline has already passed.
bool BackgroundProcess::wait(std::unique_lock<std::mutex>& lock, Deadline deadline,
                             const Call& call) {
  if (deadline && Clock::now() >= *deadline) {
    return false;
  }
  const Flag changed;
  const auto place = waiting_.insert(waiting_.end(), &changed);
  lock.unlock();
  std::array fds{pollfd{changed.fd(), POLLIN, 0}, pollfd{call.cancel_fd, POLLIN, 0}};
  poll_until(fds, deadline);
  lock.lock();
  waiting_.erase(place);
  call.throw_if_cancelled();
  return true;
}

ProcessSummary BackgroundProcess::summary() const {
  const std::lock_guard lock{mutex_};
  return summary_;
}

bool BackgroundProcess::is_over() const {
  const std::lock_guard lock{mutex_};
  return !job_;
}

std::size_t BackgroundProcess::kept_bytes() const {
  const std::lock_guard lock{mutex_};
  return logs_[0].end() - logs_[0].begin() + logs_[1].end() - logs_[1].begin();
}

Clock::time_point BackgroundProcess::last_use() const {
  const std::lock_guard lock{mutex_};
  return last_use_;
}

ProcessOutput::Result BackgroundProcess::read(const ProcessOutput& request, std::size_t limit,
                                              bool whole_characters, const Call& call) {
  const Deadline deadline = after_ms(request.wait_ms);
  std::unique_lock lock{mutex_};
  Backpressure::Reader reader{backpressure_, call.known_context().reader, request};
  const bool was_running = summary_.running;
  for (;;) {
    ProcessOutput::Result result =
        read_logs(logs_, request, {limit, whole_characters, /*more_may_come=*/job_ != nullptr});
    static_cast<ProcessState&>(result) = summary_;
    const bool has_news = !result.out.empty() || !result.err.empty() || !job_ ||
                          result.running != was_running || (backpressure_ && !result.running);
    if (has_news || !wait(lock, deadline, call)) {
      reader.advance(result);
      last_use_ = Clock::now();
      return result;
    }
  }
}

Fd BackgroundProcess::borrow_input() const {
  const std::lock_guard lock{mutex_};
  if (!input_) {
    throw Error{Code::invalid_argument, job_ ? "the process's input has been closed"
                                             : "the process has ended, with exit code " +
                                                   std::to_string(summary_.exit_code.value_or(0))};
  }
  return input_.duplicate();
}

std::int64_t BackgroundProcess::feed(const WriteToProcess& request, const Call& call) {
  const Fd input = borrow_input();
  const auto send = [&](std::string text) {
    if (has_terminal_) {
      const std::lock_guard lock{mutex_};
      text = terminal_input_.keys_for(text, input.get());
    }
    feed_all({input.get(), std::move(text), nullptr}, call);
  };
  send(request.input);
  const std::int64_t streamed = feed_all({input.get(), "", call.input}, call, is_attended_);
  if (request.press_enter) {
    send(has_terminal_ ? "\r" : "\n");
  }
  if (request.close) {
    std::unique_lock lock{mutex_};
    if (has_terminal_) {
      const std::string keys = terminal_input_.end_of_input();
      lock.unlock();
      feed_all({input.get(), keys, nullptr}, call);
    } else {
      input_.reset();
    }
  }
  return std::ssize(request.input) + streamed + (request.press_enter ? 1 : 0);
}

void BackgroundProcess::resize(const ResizeProcess& request) {
  if (!has_terminal_) {
    throw Error{Code::invalid_argument, "the process has no terminal; start it with pty"};
  }
  set_terminal_size(borrow_input().get(), request.rows, request.columns);
}

std::int64_t BackgroundProcess::terminate(int signal, Deadline kill_at, const Call& call) {
  std::unique_lock lock{mutex_};
  if (job_ && signal != SIGKILL) {
    job_->signal(signal);
    job_->signal(SIGCONT);  // a stopped process would never see the signal
    while (job_ && wait(lock, kill_at, call)) {
    }
  }
  if (job_) {
    job_->kill();
  }
  while (job_) {
    wait(lock, {}, call);
  }
  return summary_.exit_code.value_or(0);
}

// Whether the process has its terminal to itself and sleeps, as a shell does at its prompt.
bool BackgroundProcess::awaits_input() const {
  int unread = 0;
  if (!input_ || ::tcgetpgrp(input_.get()) != summary_.pid ||
      ::ioctl(their_terminal_.get(), FIONREAD, &unread) != 0 || unread > 0) {
    return false;
  }
  const std::string path = "/proc/" + std::to_string(summary_.pid) + "/stat";
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  const std::string status = file ? read_all(file.get(), limits::kib) : "";
  return status.substr(status.rfind(')') + 1).starts_with(" S");
}

WaitForProcess::Result BackgroundProcess::wait_until_done(const WaitForProcess& request,
                                                          const Call& call) {
  constexpr std::int64_t pause_ms = 20;
  const Deadline deadline = request.wait_ms ? after_ms(*request.wait_ms) : Deadline{};
  std::unique_lock lock{mutex_};
  // A shell also sleeps for a moment between two commands of one line.
  for (int times_idle = 0; job_ && times_idle < 3;) {
    if (!request.until_prompt && !wait(lock, deadline, call)) {
      return {};
    }
    // Without this pause, every line of output would wake this thread.
    if (job_) {
      lock.unlock();
      wait_for(call.cancel_fd, POLLIN, after_ms(pause_ms));
      call.throw_if_cancelled();
      lock.lock();
    }
    times_idle = request.until_prompt && awaits_input() ? times_idle + 1 : 0;
  }
  return {.done = true, .killed = !job_ && summary_.exit_code > 128};
}

}  // namespace envhost::guest
