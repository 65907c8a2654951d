// What envhost adds to the cost of running a command on this machine.
#include <fstream>

#include "benchmark.hpp"
#include "conformance/fixture/machine.hpp"
#include "mcp_client.hpp"
#include "memory.hpp"

namespace envhost::bench {
namespace {

constexpr std::size_t file_size = 4096;
constexpr std::int64_t flood_bytes = 2'000'000'000;

std::vector<Figure> latencies(McpClient& client) {
  std::string text = "state = a\n";
  while (text.size() < file_size) {
    text += "    total = add(total, \"a line of source code\");\n";
  }
  text.resize(file_size);
  client.call("write_file", {{"path", "file.txt"}, {"content", text}});

  const auto read = [&] {
    const json::object result = client.call("read_file", {{"path", "file.txt"}});
    expect(text_at(result, "content").size() == file_size, "read_file");
    return client.last_call_ms();
  };
  std::array<const char*, 2> states{"state = a", "state = b"};
  const auto edit = [&] {
    client.call("edit_file", {{"path", "file.txt"}, {"search", states[0]}, {"replace", states[1]}});
    std::swap(states[0], states[1]);
    return client.last_call_ms();
  };
  const std::vector<double> medians =
      interleaved_medians({spawn_and_wait, [&] { return run_true(client); }, read, edit}, 100, 10);
  const Reference floor = floor_of(medians[0]);
  return {{"execute_command of true, median", medians[1], "ms", floor, 1.4},
          {"Read 4 KB, median", medians[2], "ms", floor, 0.3},
          {"Edit 4 KB, median", medians[3], "ms", floor, 0.6}};
}

Figure start_time(const std::string& settings, const std::string& state) {
  const auto start = [&] {
    std::optional<McpClient> client;
    return time_ms([&] { run_true(client.emplace(settings, state)); });
  };
  const std::vector<double> medians = interleaved_medians({spawn_and_wait, start}, 10, 5);
  return {"Start to first result, median", medians[1], "ms", floor_of(medians[0]), 30};
}

void add_memory(std::vector<Figure>& figures, const std::string& when, const Memory& memory,
                double target) {
  const std::string name = when + ", " + std::to_string(memory.processes) + " processes, ";
  figures.push_back({name + "RSS", memory.rss, "MiB", std::nullopt, target});
  figures.push_back({name + "PSS", memory.pss, "MiB", std::nullopt, target});
}

void flood(McpClient& client) {
  const std::string command = "yes 0123456789 | head -c " + std::to_string(flood_bytes);
  expect(client.call("execute_command", {{"command", command}}).at("stdoutBytes") == flood_bytes,
         command);
}

}  // namespace

std::vector<Figure> local() {
  const test::TemporaryFolder folder;
  const std::string settings = folder.path() + "/envhost.toml";
  const std::string state = folder.path() + "/state";
  std::ofstream{settings} << R"(pipeline = ["pdf", "local"])" << '\n'
                          << R"(local = { workspace = "workspace", shell = "sh" })" << '\n';

  const Figure start = start_time(settings, state);
  McpClient client{settings, state};
  std::vector<Figure> figures = latencies(client);
  figures.push_back(start);
  // Measured after those thousands of calls, so that a leak would show.
  add_memory(figures, "Idle memory", memory_now(), 15);
  add_memory(figures, "Peak printing 2 GB", peak_memory_during([&] { flood(client); }), 40);
  return figures;
}

}  // namespace envhost::bench
