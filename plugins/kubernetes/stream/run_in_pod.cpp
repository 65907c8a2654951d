#include "stream/run_in_pod.hpp"

#include <envhost/limits.hpp>

#include "text/json_path.hpp"

namespace envhost::kubernetes {
namespace {

constexpr std::int64_t longest_ms = 300'000;

}  // namespace

link::Finished run_in_pod(Cluster& cluster, const ExecTarget& target,
                          const std::vector<std::string>& argv, std::string_view input,
                          int cancel_fd) {
  const std::unique_ptr<Exec> exec = cluster.exec(target, argv, cancel_fd);
  exec->send(input);
  exec->end_input();
  link::Finished run;
  const Deadline end = after_ms(longest_ms);
  for (exec->advance(run.out, run.err); !exec->ending(); exec->advance(run.out, run.err)) {
    std::array fds{exec->wish(), pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, exec->next_due());
    if (fds[1].revents != 0) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    if (Clock::now() >= end || run.out.size() + run.err.size() > limits::mib) {
      throw Error{Code::unavailable, "a program in the pod " + target.pod +
                                         " took over 5 minutes, or printed over 1 MiB"};
    }
  }
  const Exec::Ending ending = exec->ending().value_or(Exec::Ending{});
  if (contains(ending.message, "\"/bin/sh\"")) {
    throw Error{Code::unsupported,
                "the pod " + target.pod +
                    " has no /bin/sh to take in envhost's guest; let envhost make "
                    "the pod, with [kubernetes] guest_image"};
  }
  if (!ending.exit_code) {
    throw Error{Code::unavailable,
                "cannot run a program in the pod " + target.pod + ": " + ending.message};
  }
  run.exit_code = *ending.exit_code;
  return run;
}

}  // namespace envhost::kubernetes
