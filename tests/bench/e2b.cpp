// The e2b backend beside E2B's own SDK, both far from one `envhost serve`.
#include <array>
#include <cstdlib>
#include <fstream>

#include "benchmark.hpp"
#include "mcp_client.hpp"
#include "python_timer.hpp"
#include "serve_setup.hpp"
#include "text/random_id.hpp"

namespace envhost::bench {
namespace {

constexpr int round_trip_ms = 50;
constexpr double trips_for_the_work = 0.3;
// It changes a file, so that each checkpoint has something to fetch.
constexpr const char* small_change = "echo >> log";

constexpr const char* serve_over_docker = R"(
  printf '%s\n' 'pipeline = ["docker"]' '[docker]' 'image = "envhost-test:python"' \
    'allow_users = ["*"]' 'network = "none"' 'expose_common_ports = false' > envhost.toml
  export ENVHOST_STATE_DIR="$PWD/state" ENVHOST_TOKEN="$E2B_API_KEY"; mkdir default; cd default
  exec )";

std::string settings_file(const std::string& folder, const Pipeline& pipeline,
                          const std::string& url) {
  std::string path = folder + '/' + pipeline.name + ".toml";
  std::ofstream{path} << "pipeline = " << pipeline.layers << "\n[e2b]\napi_url = '" << url
                      << "'\nsandbox_url = '" << url << "'\n";
  return path;
}

class Backend {
 public:
  Backend(const Pipeline& pipeline, const std::string& url)
      : client_{settings_file(folder_.path(), pipeline, url), folder_.path() + "/state"} {
    std::string content = states_[0];
    content.resize(4096, ' ');
    client_.call("write_file", {{"path", "file.txt"}, {"content", content}});
  }

  double run() {
    expect(client_.call("execute_command", {{"command", small_change}}).at("exitCode") == 0,
           small_change);
    return client_.last_call_ms();
  }

  double edit() {
    client_.call("edit_file",
                 {{"path", "file.txt"}, {"search", states_[0]}, {"replace", states_[1]}});
    std::swap(states_[0], states_[1]);
    return client_.last_call_ms();
  }

 private:
  test::TemporaryFolder folder_;
  McpClient client_;
  std::array<const char*, 2> states_{"state = a", "state = b"};
};

Figure in_round_trips(const std::string& name, double time, std::optional<int> trips) {
  return {name + ", median", time, "ms", Reference{"one round trip", round_trip_ms},
          trips ? std::optional{*trips + trips_for_the_work} : std::nullopt};
}

}  // namespace

std::vector<Figure> e2b() {
  // In place of any real key. With E2B_DEBUG the SDK would ignore the server.
  ::setenv("E2B_API_KEY", ("e2b_" + random_id() + random_id()).c_str(), 1);
  ::unsetenv("E2B_DEBUG");
  const ServerProcess server{serve_over_docker + ('\'' + test::program_dir()) +
                             "/envhost' -c ../envhost.toml serve --listen 127.0.0.1:0"};
  const ServerProcess proxy{"exec '" + python_program() + "' '" + python_script("delay_proxy.py") +
                            "' " + std::to_string(server.port()) + ' ' +
                            std::to_string(round_trip_ms)};
  const std::string url = "http://127.0.0.1:" + std::to_string(proxy.port());

  Backend plain{{"plain", R"(["e2b"])"}, url};
  Backend saved{{"saved", R"(["checkpoint", "e2b"])"}, url};
  const PythonTimer sdk{"e2b_sdk_timer.py", url};
  const std::vector<double> medians =
      interleaved_medians({[&] { return plain.run(); }, [&] { return saved.run(); },
                           [&] { return sdk.time(small_change); }, [&] { return plain.edit(); },
                           [&] { return saved.edit(); }, [&] { return sdk.time("edit"); }},
                          5, 5);
  return {in_round_trips("Command", medians[0], 1),
          in_round_trips("Command with checkpoints", medians[1], 1),
          in_round_trips("SDK's commands.run", medians[2], std::nullopt),
          in_round_trips("Edit 4 KB", medians[3], 1),
          in_round_trips("Edit 4 KB with checkpoints", medians[4], 1),
          in_round_trips("SDK's files.read and write", medians[5], std::nullopt)};
}

}  // namespace envhost::bench
