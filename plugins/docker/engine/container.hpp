// A container as the engine describes it, and the calls on one.
#pragma once

#include <envhost/operations/environment.hpp>

#include "engine/engine.hpp"

namespace envhost::docker {

struct Container {
  json::value details;

  [[nodiscard]] std::string id() const { return string_at(details, {"Id"}); }
  [[nodiscard]] std::string label(std::string_view key) const {
    return string_at(details, {"Config", "Labels", key});
  }
  [[nodiscard]] bool is_running() const { return flag_at(details, {"State", "Running"}); }
  [[nodiscard]] bool is_paused() const { return flag_at(details, {"State", "Paused"}); }
  [[nodiscard]] std::vector<PublishedPort> ports() const;
  // Of one that is not running: "was killed (exit code 137)".
  [[nodiscard]] std::string fate() const;
};

// By id or name. Empty if there is none.
std::optional<Container> inspect(Engine& engine, const std::string& name, int cancel_fd = -1);

// Summaries of the containers, running or not, that have all of these "key" or "key=value" labels.
json::array list_containers(Engine& engine, const std::vector<std::string>& labels,
                            int cancel_fd = -1);

// Both are content if it is stopped or gone already. With no grace given, the container's own
// holds.
void stop_container(Engine& engine, const std::string& id, std::optional<int> grace_seconds);
void remove_container(Engine& engine, const std::string& id);

// Whether the kernel has killed one of its processes for lack of memory in the last few seconds.
bool lacked_memory_lately(Engine& engine, const std::string& id);

// Why a stream to it has ended, if it is not running any more: a sentence, with its last log lines.
// It waits a moment, as the engine learns of an exit after the stream does.
std::optional<std::string> explain_end(Engine& engine, const std::string& id);

}  // namespace envhost::docker
