// Waiting for a pod to run.
#pragma once

#include "api/cluster.hpp"
#include "settings.hpp"

namespace envhost::kubernetes {

// Reports progress. Throws, saying why, as soon as it is plain that the pod will not run.
void await_running(Cluster& cluster, const ExecTarget& target, const Settings& settings,
                   const Call& call);

}  // namespace envhost::kubernetes
