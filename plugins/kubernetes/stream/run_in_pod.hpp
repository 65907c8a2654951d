// Running a program in a pod, for what it prints.
#pragma once

#include "api/cluster.hpp"
#include "link/run_program.hpp"

namespace envhost::kubernetes {

link::Finished run_in_pod(Cluster& cluster, const ExecTarget& target,
                          const std::vector<std::string>& argv, std::string_view input,
                          int cancel_fd);

}  // namespace envhost::kubernetes
