#include "engine/container.hpp"

#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "engine/connection.hpp"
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

// Waits for another client's removal of the container, since its name is not free until then.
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

constexpr std::int64_t start_ms = 60'000;

// After the upgrade, the HTTP connection carries the program's standard streams.
class ExecStream final : public link::Transport {
 public:
  ExecStream(const Endpoint& endpoint, const std::string& path, int cancel_fd)
      : connection_{endpoint}, has_tls_{endpoint.tls.has_value()} {
    auto [response, stream] =
        connection_.upgrade({.method = "POST",
                             .url = path,
                             .headers = {{"Content-Type", "application/json"}},
                             .body = R"({"Detach":false,"Tty":false})",
                             .deadline = after_ms(start_ms),
                             .cancel_fd = cancel_fd});
    if (!stream) {
      const Response refusal{response.status, std::move(response.body), {}};
      throw Error{Code::unavailable, "cannot enter the container: " + refusal.message()};
    }
    stream_ = std::move(stream);
    came_with_head_ = std::move(response.body);
    may_have_more_ = !came_with_head_.empty();
  }

  [[nodiscard]] int ready_fd() const override { return stream_->fd(); }
  [[nodiscard]] bool has_buffered() const override { return may_have_more_; }
  void shut_down() override { ::shutdown(stream_->fd(), SHUT_RDWR); }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    const std::optional<std::size_t> count = receive(buffer);
    if (count.value_or(0) == 0) {
      return count;
    }
    // Before the first write, stderr is kept too, since it may say why the program did not start.
    const std::size_t kept = demultiplexer_.unwrap(buffer.first(*count), !has_written_);
    return kept > 0 ? std::optional{kept} : std::nullopt;
  }

  void write(std::string_view bytes) override {
    has_written_ = true;
    while (!bytes.empty()) {
      const std::size_t count = send(bytes);
      bytes.remove_prefix(count);
      if (count == 0 && !wait_for(stream_->fd(), POLLOUT, after_ms(link::stall_ms))) {
        throw Error{Code::unavailable, "the container has stopped answering"};
      }
    }
  }

 private:
  std::optional<std::size_t> receive(std::span<char> buffer) {
    const std::lock_guard lock{mutex_};
    if (!came_with_head_.empty()) {
      const std::size_t count = came_with_head_.copy(buffer.data(), buffer.size());
      came_with_head_.erase(0, count);
      return count;
    }
    may_have_more_ = false;
    try {
      const std::optional<std::size_t> count = stream_->read(buffer);
      may_have_more_ = has_tls_ && count.value_or(0) > 0;
      return count;
    } catch (const http_client::Failure&) {
      return 0;
    }
  }

  std::size_t send(std::string_view bytes) {
    const std::lock_guard lock{mutex_};
    try {
      return stream_->write(bytes);
    } catch (const http_client::Failure&) {
      throw Error{Code::unavailable, "the stream to the container has ended"};
    }
  }

  Connection connection_;
  bool has_tls_;
  std::mutex mutex_;  // the stream takes one thread at a time
  std::unique_ptr<http_client::Stream> stream_;
  std::string came_with_head_;
  Demultiplexer demultiplexer_;
  std::atomic<bool> may_have_more_{false};
  std::atomic<bool> has_written_{false};
};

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

std::string Container::describe_exit() const {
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

bool had_recent_oom_kill(Engine& engine, const std::string& id) {
  constexpr int window_seconds = 5;
  const timespec now = wall_time();
  const json::object filters{{"container", json::array{id}}, {"event", json::array{"oom"}}};
  const std::string until =
      std::to_string(now.tv_sec) + '.' + std::to_string(1'000'000'000 + now.tv_nsec).substr(1);
  try {
    const Response events =
        engine.send({.method = "GET",
                     .path = "/events?since=" + std::to_string(now.tv_sec - window_seconds) +
                             "&until=" + until + "&filters=" + url_escaped(to_text(filters)),
                     .timeout_ms = 1000});
    return events.ok() && contains(events.body, "oom");
  } catch (const Error&) {
    return false;  // an engine whose clock is behind waits for `until`, and times out
  }
}

std::optional<std::string> explain_exit(Engine& engine, const std::string& id) {
  for (const Deadline deadline = after_ms(settling_ms); Clock::now() < deadline;) {
    const std::optional<Container> container = inspect(engine, id);
    if (!container) {
      return "the container was removed";
    }
    if (!container->is_running() || flag_at(container->details, {"State", "Restarting"})) {
      const std::string lines = last_log_lines(engine, *container);
      return "the container " + container->describe_exit() +
             (lines.empty() ? "" : ". Its last output:\n" + lines);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{25});
  }
  return {};
}

std::unique_ptr<link::Transport> start_exec(Engine& engine, const std::string& container,
                                            const std::vector<std::string>& argv,
                                            const std::string& user, int cancel_fd) {
  const json::object spec{{"Cmd", json::array(argv.begin(), argv.end())},
                          {"User", user},
                          {"WorkingDir", "/"},
                          {"AttachStdin", true},
                          {"AttachStdout", true},
                          {"AttachStderr", true},
                          {"Tty", false}};
  const Response made =
      engine.send({"POST", "/containers/" + container + "/exec", to_text(spec)}, cancel_fd);
  const std::string id = string_at(made.check("enter the container").json(), {"Id"});
  return std::make_unique<ExecStream>(
      engine.endpoint(), engine.versioned("/exec/" + url_escaped(id) + "/start", cancel_fd),
      cancel_fd);
}

}  // namespace envhost::docker
