// What envhost adds to the cost of running a command on this machine.
#include "benchmark.hpp"
#include "mcp_client.hpp"
#include "memory.hpp"
#include "source_tree.hpp"
#include "tests/conformance/fixture/machine.hpp"
#include "text/random_id.hpp"

namespace envhost::bench {
namespace {

constexpr std::size_t small_file_size = 4096;
constexpr std::int64_t flood_bytes = 2'000'000'000;

std::vector<Figure> latencies(McpClient& client, McpClient& with_sh, bool saves) {
  std::string state = random_id();
  std::string text = state + '\n';
  while (text.size() < small_file_size) {
    text += "    total = add(total, \"a line of source code\");\n";
  }
  text.resize(small_file_size);
  client.call("write_file", {{"path", "file.txt"}, {"content", text}});

  const auto read = [&] {
    const json::object result = client.call("read_file", {{"path", "file.txt"}});
    expect(text_at(result, "content").size() == small_file_size, "read_file");
    return client.last_call_ms();
  };
  const auto edit = [&] {
    const std::string old = std::exchange(state, random_id());
    client.call("edit_file", {{"path", "file.txt"}, {"search", old}, {"replace", state}});
    return client.last_call_ms();
  };
  const std::vector<double> medians =
      interleaved_medians({spawn_and_wait, spawn_bash_and_wait, [&] { return run_true(client); },
                           [&] { return run_true(with_sh); }, read, edit},
                          100, 10);
  const Reference floor = floor_of(medians[0]);
  const double for_command = saves ? 1.25 : 1.1;
  return {{"execute_command of true, median", medians[2], "ms",
           Reference{"spawn bash -c true", medians[1]}, for_command},
          {"The same with shell = \"sh\", median", medians[3], "ms", floor, for_command},
          {"Read 4 KB, median", medians[4], "ms", floor, 0.3},
          {"Edit 4 KB, median", medians[5], "ms", floor, saves ? 1.5 : 0.6}};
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

std::vector<Figure> figures_of(bool saves) {
  const test::TemporaryFolder folder;
  const std::string state = folder.path() + "/state";
  const auto settings_for = [&](const std::string& name, const std::string& more) {
    std::filesystem::create_directory(folder.path() + '/' + name);
    std::string file = folder.path() + '/' + name + ".toml";
    write_file(file, std::string{saves ? "" : "pipeline = ['pdf', 'local']\n"} +
                         "[local]\nworkspace = '" + name + "'\n" + more);
    return file;
  };
  const std::string settings = settings_for("workspace", "");

  const Figure start = start_time(settings, state);
  McpClient client{settings, state};
  std::optional<McpClient> with_sh{std::in_place, settings_for("other", "shell = 'sh'\n"), state};
  std::vector<Figure> figures = latencies(client, *with_sh, saves);
  with_sh.reset();
  figures.push_back(start);
  // Measured after those thousands of calls, so that a leak would show.
  add_memory(figures, "Idle memory", memory_now(), 15);
  add_memory(figures, "Peak printing 2 GB", peak_memory_during([&] { flood(client); }), 40);
  return figures;
}

}  // namespace

std::vector<Figure> local() { return figures_of(/*saves=*/false); }

std::vector<Figure> local_default() { return figures_of(/*saves=*/true); }

}  // namespace envhost::bench
