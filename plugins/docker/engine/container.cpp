#include "engine/container.hpp"

#include <csignal>
#include <thread>

#include "engine/demultiplexer.hpp"
#include "link/run_program.hpp"
#include "text/timestamp.hpp"

namespace envhost::docker {
namespace {

constexpr std::int64_t settling_ms = 400;

std::string last_log_lines(Engine& engine, const Container& container) {
  Response logs =
      engine.send({"GET", "/containers/" + container.id() + "/logs?stdout=1&stderr=1&tail=10"});
  if (!flag_at(container.details, {"Config", "Tty"})) {
    logs.body.resize(Demultiplexer{}.unwrap(logs.body, true));
  }
  return logs.ok() ? link::last_lines(logs.body) : std::string{};
}

// Someone else is removing it, and its name is not free until they are done.
void await_removal(Engine& engine, const std::string& id) {
  const Response response = engine.send({"POST", "/containers/" + id + "/wait?condition=removed"});
  if (response.status == 404) {
    return;
  }
  // The status is sent before the wait, so a failure comes under 200.
  const std::string failure =
      string_at(response.check("remove the container").json(), {"Error", "Message"});
  if (!failure.empty()) {
    throw Error{Code::unavailable, "cannot remove the container: " + failure};
  }
}

}  // namespace

std::vector<PublishedPort> Container::ports() const {
  std::vector<PublishedPort> ports;
  for (const auto& [inside, bindings] : members_at(details, {"NetworkSettings", "Ports"})) {
    for (const json::value& binding : items_at(bindings, {})) {
      ports.push_back({std::strtol(string_at(binding, {"HostPort"}).c_str(), nullptr, 10),
                       std::strtol(inside.data(), nullptr, 10), string_at(binding, {"HostIp"})});
    }
  }
  std::ranges::stable_sort(ports, {}, &PublishedPort::container_port);
  return ports;
}

std::string Container::fate() const {
  const std::int64_t code = number_at(details, {"State", "ExitCode"});
  const std::string with_code = " (exit code " + std::to_string(code) + ')';
  if (flag_at(details, {"State", "OOMKilled"})) {
    return "ran out of memory" + with_code + "; raise its memory limit";
  }
  return (code == 128 + SIGKILL ? "was killed" : "has exited") + with_code;
}

std::optional<Container> inspect(Engine& engine, const std::string& name, int cancel_fd) {
  const Response response =
      engine.send({"GET", "/containers/" + url_escaped(name) + "/json"}, cancel_fd);
  if (response.status == 404) {
    return {};
  }
  return Container{response.check("look at the container " + in_quotes(name)).json()};
}

json::array list_containers(Engine& engine, const std::vector<std::string>& labels, int cancel_fd) {
  const json::object filters{{"label", json::array(labels.begin(), labels.end())}};
  const Response response = engine.send(
      {"GET", "/containers/json?all=1&filters=" + url_escaped(to_text(filters))}, cancel_fd);
  return items_at(response.check("list the containers").json(), {});
}

void stop_container(Engine& engine, const std::string& id, std::optional<int> grace_seconds) {
  const std::string query = grace_seconds ? "?t=" + std::to_string(*grace_seconds) : "";
  const Response response = engine.send({"POST", "/containers/" + id + "/stop" + query});
  if (response.status != 404) {
    response.check("stop the container");
  }
}

void remove_container(Engine& engine, const std::string& id) {
  const Response response = engine.send({"DELETE", "/containers/" + id + "?force=1&v=1"});
  if (response.status == 409) {
    await_removal(engine, id);
  } else if (response.status != 404) {
    response.check("remove the container");
  }
}

bool lacked_memory_lately(Engine& engine, const std::string& id) {
  constexpr int lately_seconds = 5;
  const timespec now = wall_time();
  const json::object filters{{"container", json::array{id}}, {"event", json::array{"oom"}}};
  const std::string until =
      std::to_string(now.tv_sec) + '.' + std::to_string(1'000'000'000 + now.tv_nsec).substr(1);
  try {
    const Response events =
        engine.send({.method = "GET",
                     .path = "/events?since=" + std::to_string(now.tv_sec - lately_seconds) +
                             "&until=" + until + "&filters=" + url_escaped(to_text(filters)),
                     .patience_ms = 1000});
    return events.ok() && contains(events.body, "oom");
  } catch (const Error&) {
    return false;  // an engine whose clock is behind waits for that time to come
  }
}

std::optional<std::string> explain_end(Engine& engine, const std::string& id) {
  for (const Deadline deadline = after_ms(settling_ms); Clock::now() < deadline;) {
    const std::optional<Container> container = inspect(engine, id);
    if (!container) {
      return "the container was removed";
    }
    if (!container->is_running() || flag_at(container->details, {"State", "Restarting"})) {
      const std::string lines = last_log_lines(engine, *container);
      return "the container " + container->fate() +
             (lines.empty() ? "" : ". Its last output:\n" + lines);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{25});
  }
  return {};
}

}  // namespace envhost::docker
