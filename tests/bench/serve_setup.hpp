// The servers that the `serve-*` benchmarks start, and the clients that load them.
#pragma once

#include <functional>
#include <vector>

#include "benchmark.hpp"
#include "http_client.hpp"
#include "link/child_process.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {

inline constexpr std::size_t client_count = 64;

struct Pipeline {
  std::string name;
  std::string layers;
  std::string settings{};  // more TOML, with no single quote in it
  std::string shell = "sh";
};

inline Pipeline local_pipeline() { return {"local", R"(["local"])"}; }
inline Pipeline default_pipeline() {
  return {"default", R"(["pdf", "checkpoint", "local"])", "", "bash"};
}

// Runs `work` once for each number below `count`, each on a thread. Rethrows a failure.
void on_threads(std::size_t count, const std::function<void(std::size_t)>& work);

// A program that prints its URL on loopback. It runs in a new folder, and logs to a file there.
class ServerProcess {
 public:
  // `script` is shell text that ends in `exec`.
  explicit ServerProcess(const std::string& script);
  ~ServerProcess();

  [[nodiscard]] const std::string& folder() const { return folder_.path(); }
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  test::TemporaryFolder folder_;
  Fd log_;
  link::ChildProcess process_;
  pid_t pid_ = 0;
  std::uint16_t port_ = 0;
};

class EnvhostServer : public ServerProcess {
 public:
  // `preparation` is shell text that runs first, such as a `ulimit`.
  explicit EnvhostServer(const Pipeline& pipeline, const std::string& preparation = ":");
};

// One connection to envhost's API. Every failure is thrown.
class ApiClient {
 public:
  explicit ApiClient(const EnvhostServer& server);

  std::string create(const json::object& wishes = {});
  std::string fork(const std::string& id);
  void remove(const std::string& id);
  json::object call(const std::string& id, const std::string& operation,
                    const json::object& arguments);
  // The command must succeed. Returns its stdout.
  std::string execute(const std::string& id, const json::object& arguments);
  std::size_t download(const std::string& id, const std::string& path);
  void upload(const std::string& id, const std::string& path, int source, std::size_t size);
  std::string metrics() { return http_.request_text("GET", "/metrics"); }

  [[nodiscard]] double last_call_ms() const { return http_.last_call_ms(); }

 private:
  HttpClient http_;
};

std::vector<ApiClient> clients_of(const EnvhostServer& server, std::size_t count);

}  // namespace envhost::bench
