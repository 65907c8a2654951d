// Running shell text in a pod, for what it prints.
#pragma once

#include "api/cluster.hpp"
#include "link/run_program.hpp"

namespace envhost::kubernetes {

link::Finished run_script(Cluster& cluster, const ExecTarget& target, const std::string& script,
                          std::string_view input, int cancel_fd);

}  // namespace envhost::kubernetes
