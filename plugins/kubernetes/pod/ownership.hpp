// The labels that say whose a pod is, and the removal of those that are nobody's any more.
#pragma once

#include <envhost/plugin.hpp>

#include "api/cluster.hpp"

namespace envhost::kubernetes {

// A pod that is meant to outlive this process names no owner.
void label_as_ours(json::value& pod, const Setup& setup, bool outlives_host);

// One that is gone already is no failure.
void delete_pod(Cluster& cluster, const std::string& name, int cancel_fd);

// Does nothing if this process has done it lately. A failure is only logged.
void remove_orphans(Cluster& cluster, const Setup& setup, int cancel_fd);

}  // namespace envhost::kubernetes
