// What it costs to be safe without Docker: confinement, and the policy and audit middleware.
#include <filesystem>
#include <fstream>

#include "benchmark.hpp"
#include "mcp_client.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {
namespace {

constexpr const char* image = "envhost-test:busybox";
constexpr std::size_t file_size = 4096;

constexpr const char* unconfined = R"(pipeline = ["local"]
local = { workspace = "workspace", confine = false }
)";

constexpr const char* confined = R"(pipeline = ["local"]
local = { workspace = "workspace", confine = true }
)";

constexpr const char* guarded = R"(pipeline = ["audit", "policy", "local"]
local = { workspace = "workspace", confine = false }

[audit]
redact = ["sk-bench-7Qm2Vx9LpR4tYw8ZcN3bKd6H", "ghp_bench5Jf8Ua1Xe7Gs2Wq9Mz4Tn", "a-database-password"]

[policy]
deny_operations = ["import_archive", "stop_environment"]
deny_paths = [".env", ".env.*", "*.pem", "*.key", "secrets/", ".git/hooks/"]
deny_commands = ["sudo", "rm -rf /", "git push", "curl", "wget", "ssh"]
)";

class Lab {
 public:
  Lab() { std::filesystem::create_directory(folder_.path() + "/workspace"); }

  [[nodiscard]] std::string state() const { return folder_.path() + "/state"; }

  [[nodiscard]] std::string settings(const std::string& name, const char* text) const {
    std::string path = folder_.path() + '/' + name + ".toml";
    std::ofstream{path} << text;
    return path;
  }

 private:
  test::TemporaryFolder folder_;
};

Figure confined_command(const Lab& lab) {
  McpClient inside{lab.settings("confined", confined), lab.state()};
  McpClient outside{lab.settings("unconfined", unconfined), lab.state()};
  const std::vector<double> medians = interleaved_medians(
      {[&] { return run_true(inside); }, [&] { return run_true(outside); }}, 200, 10);
  expect(inside.call("environment_status", {}).contains("confinement"), "confinement");
  return {"Confined command, median", medians[0], "ms", Reference{"unconfined", medians[1]}, 1.1};
}

Figure confined_start(const Lab& lab) {
  const std::string settings = lab.settings("confined", confined);
  const auto start = [&] {
    std::optional<McpClient> client;
    return time_ms([&] { run_true(client.emplace(settings, lab.state())); });
  };
  const std::string name = "envhost-bench-" + std::to_string(::getpid());
  const auto run = [&] {
    const double time = time_program({"docker", "run", "--name", name, image, "true"});
    expect(first_line_of("docker rm --volumes " + name) == name, "docker rm");
    return time;
  };
  const std::vector<double> medians = interleaved_medians({start, run}, 9, 1);
  return {"Confined start to first result, median", medians[0], "ms",
          Reference{"docker run", medians[1]}, 0.1};
}

double read_file(McpClient& client) {
  const json::object result = client.call("read_file", {{"path", "src/file.txt"}});
  expect(text_at(result, "content").size() == file_size, "read_file");
  return client.last_call_ms();
}

std::vector<Figure> middleware(const Lab& lab) {
  McpClient with{lab.settings("guarded", guarded), lab.state()};
  McpClient without{lab.settings("unconfined", unconfined), lab.state()};
  without.call("write_file", {{"path", "src/file.txt"}, {"content", std::string(file_size, 'a')}});
  const std::vector<double> medians =
      interleaved_medians({[&] { return run_true(with); }, [&] { return run_true(without); },
                           [&] { return read_file(with); }, [&] { return read_file(without); }},
                          200, 10);
  return {{"Command with audit and policy, median", medians[0], "ms",
           Reference{"local alone", medians[1]}, 1.1},
          {"Read 4 KB with audit and policy, median", medians[2], "ms",
           Reference{"local alone", medians[3]}}};
}

}  // namespace

std::vector<Figure> confine() {
  const Lab lab;
  std::vector<Figure> figures{confined_command(lab), confined_start(lab)};
  std::ranges::move(middleware(lab), std::back_inserter(figures));
  return figures;
}

}  // namespace envhost::bench
