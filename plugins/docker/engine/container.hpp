// A container as the engine describes it, and the calls on one.
#pragma once

#include <envhost/operations/environment.hpp>

#include "engine/engine.hpp"
#include "link/transport.hpp"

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
  // Says how a stopped container ended, like "was killed (exit code 137)".
  [[nodiscard]] std::string describe_exit() const;
};

// `name` may also be an id. Returns nothing if there is no such container.
std::optional<Container> inspect(Engine& engine, const std::string& name, int cancel_fd = -1);

// Summaries of the containers, running or not, that have all of these "key" or "key=value" labels.
json::array list_containers(Engine& engine, const std::vector<std::string>& labels,
                            int cancel_fd = -1);

// Both succeed if the container is stopped or gone already. The default grace is the container's.
void stop_container(Engine& engine, const std::string& id, std::optional<int> grace_seconds);
void remove_container(Engine& engine, const std::string& id);

// Whether the kernel's OOM killer has struck in the container in the last few seconds.
bool had_recent_oom_kill(Engine& engine, const std::string& id);

// If the container has stopped, returns a sentence that says why, with its last log lines. Waits a
// moment first, since a stream ends before the engine learns of the exit.
std::optional<std::string> explain_exit(Engine& engine, const std::string& id);

// Starts a program in the container, and returns its standard input and output as a byte stream. An
// empty `user` means the container's default user.
std::unique_ptr<link::Transport> start_exec(Engine& engine, const std::string& container,
                                            const std::vector<std::string>& argv,
                                            const std::string& user, int cancel_fd);

}  // namespace envhost::docker
