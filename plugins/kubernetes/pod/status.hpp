// Reads a pod's status, to wait for its start and to explain its end.
//
// Kubernetes retries most start failures for ever, so a plain wait would end only at the timeout. A
// watch gives status changes at once. Between watches, a GET catches a deletion that was missed,
// and the pod's events reveal failures that the status omits.
#pragma once

#include "api/cluster.hpp"
#include "settings.hpp"

namespace envhost::kubernetes {

// Waits and reports progress. Throws with the reason once it is clear that the pod will not run.
void await_running(Cluster& cluster, const ExecTarget& target, const Settings& settings,
                   const Call& call);

// If the pod has ended or is being deleted, says why, in words that follow the pod's name.
std::optional<std::string> termination_reason(const json::value& pod, const std::string& container);

}  // namespace envhost::kubernetes
