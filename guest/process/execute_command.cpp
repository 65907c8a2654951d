#include <thread>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/process/descendants.hpp"
#include "guest/process/job.hpp"
#include "guest/process/output_buffers.hpp"
#include "guest/process/pipes.hpp"
#include "guest/process/usage.hpp"

namespace envhost::guest {
namespace {

Exit wait_for_exit(Job& job, OutputPipes& output, Fd input, const ExecuteCommand& request,
                   Scope& scope, Sink& sink) {
  const RunningCommands::Registration registration{scope.session.state.commands,
                                                   scope.context.execution_id,
                                                   [&job](int signal) { job.signal(signal); }};
  InputFeeder feeder{input.get(), request.input, scope.call.input};
  for (;;) {
    if (feeder.is_done()) {
      input.reset();
    }
    std::array fds{output.watch_out(), output.watch_err(), feeder.watch(),
                   pollfd{job.report_fd(), POLLIN, 0}, pollfd{scope.call.cancel_fd, POLLIN, 0}};
    poll_until(fds, {});
    if (fds[4].revents != 0) {
      scope.call.throw_if_cancelled();
    }
    output.pass_ready(fds, sink);
    if (fds[2].revents != 0) {
      feeder.step();
    }
    if (fds[3].revents != 0) {
      job.update();
    }
    if (const std::optional<Exit>& exit = job.exit()) {
      return *exit;
    }
  }
}

Exit run_once(const ExecuteCommand& request, Scope& scope, Sink& sink) {
  Launch launch = plan_launch(request, scope);
  Pipe in = Pipe::make();
  Pipe out = Pipe::make();
  Pipe err = Pipe::make();
  if (request.input.empty() && scope.call.input == nullptr) {
    in.write.reset();
  } else {
    set_nonblocking(in.write.get());
  }
  launch.fds = {in.read.get(), out.write.get(), err.write.get()};
  launch.timeout_ms = request.timeout_ms;
  auto job = std::make_unique<Job>(scope.session.state.keepers, launch);
  in.read.reset();
  OutputPipes output{std::move(out.read), std::move(err.read)};
  output.expect_bulk();

  Exit exit;
  try {
    // The writing ends stay open here, so that the exit is one wake-up and not three.
    exit = wait_for_exit(*job, output, std::move(in.write), request, scope, sink);
    output.drain(sink);
    if (!job->is_over()) {
      out.write.reset();
      err.write.reset();
      output.drain_briefly(sink);
    }
  } catch (...) {
    job->kill_and_wait();
    throw;
  }
  if (!job->is_over()) {
    // The command's children live on, and would die of a closed pipe or block on a full one.
    std::thread{[job = std::move(job), output = std::move(output)]() mutable {
      output.discard(*job);
    }}.detach();
  }
  return exit;
}

}  // namespace

ExecuteCommand::Result answer(const ExecuteCommand& request, Scope& scope) {
  const auto start = Clock::now();
  const std::int64_t limit = request.max_output_bytes.value_or(scope.output_limit());
  OutputCapture capture{static_cast<std::size_t>(limit), scope.call.output};
  ExecuteCommand::Result result;
  const bool counts_kills = scope.session.own_container;
  const std::int64_t kills = counts_kills ? out_of_memory_kills() : 0;
  Exit exit;
  if (request.shell_id) {
    const ShellOutcome outcome = scope.session.state.shells.run(request, scope, capture);
    exit = outcome.exit;
    if (outcome.shell_ended) {
      result.shell_ended = true;
    }
  } else {
    exit = run_once(request, scope, capture);
  }
  if (!exit.exec_error.empty()) {
    capture.write(Channel::stderr_data, exit.exec_error + '\n');
  }
  capture.fill(result, request.encoding);
  result.exit_code = exit.code;
  if (counts_kills && out_of_memory_kills() > kills) {
    result.out_of_memory = true;
  }
  if (exit.timed_out) {
    result.status = CommandStatus::timeout;
  } else if (exit.code != 0) {
    result.status = CommandStatus::error;
  }
  result.duration_ms = (Clock::now() - start) / std::chrono::milliseconds{1};
  return result;
}

SignalCommand::Result answer(const SignalCommand& request, Scope& scope) {
  if (!scope.session.state.commands.signal(request.target, signal_named(request.signal))) {
    throw Error{Code::not_found,
                "no running command has the execution id " + in_quotes(request.target)};
  }
  return {};
}

}  // namespace envhost::guest
