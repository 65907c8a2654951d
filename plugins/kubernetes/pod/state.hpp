// What a pod's status means for the container that the guest runs in.
#pragma once

#include <optional>

#include "text/json_path.hpp"

namespace envhost::kubernetes {

bool is_running(const json::value& pod, const std::string& container);

// Why it has ended or is being deleted, if so, as words that follow the pod's name.
std::optional<std::string> end_of(const json::value& pod, const std::string& container);

// What keeps it from starting, and will not pass by itself.
std::optional<Error> obstacle_of(const json::value& pod);

// By the node's own limit on pulls, which many pods at once will meet. The back-off that follows
// may not say so, and then the answer is `was_throttled`.
bool is_pull_throttled(const json::value& pod, bool was_throttled);

// The scheduler's words, if it has found no node.
std::optional<std::string> unschedulable(const json::value& pod);

}  // namespace envhost::kubernetes
