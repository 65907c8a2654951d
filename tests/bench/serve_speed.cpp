// How fast a server runs commands and forks, beside bare spawns, SWE-ReX and `cp -a`.
#include <spawn.h>
#include <sys/wait.h>

#include <filesystem>

#include "benchmark.hpp"
#include "serve_setup.hpp"
#include "source_tree.hpp"
#include "text/random_id.hpp"

namespace envhost::bench {
namespace {

void spawn_with_pipes(const std::string& shell) {
  Pipe out = Pipe::make();
  Pipe err = Pipe::make();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, out.write.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, err.write.get(), STDERR_FILENO);
  const std::array<const char*, 4> argv{shell.c_str(), "-c", "true", nullptr};
  pid_t pid = 0;
  const int failure = ::posix_spawn(&pid, argv[0], &actions, nullptr,
                                    const_cast<char* const*>(argv.data()), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  expect(failure == 0, "posix_spawn");
  out.write.reset();
  err.write.reset();
  const std::string output = read_all(out.read.get(), 1) + read_all(err.read.get(), 1);
  int status = -1;
  ::waitpid(pid, &status, 0);
  expect(status == 0 && output.empty(), "sh -c true");
}

Figure throughput_of(const Pipeline& pipeline) {
  const EnvhostServer server{pipeline};
  std::vector<ApiClient> clients = clients_of(server, client_count);
  std::vector<std::string> ids(client_count);
  on_threads(client_count, [&](std::size_t client) { ids[client] = clients[client].create(); });

  const std::size_t runs = scaled(40);
  const auto per_second = [&](const std::function<void(std::size_t)>& command) {
    const double ms = time_ms([&] {
      on_threads(client_count, [&](std::size_t client) {
        for (std::size_t run = 0; run < runs; ++run) {
          command(client);
        }
      });
    });
    return static_cast<double>(client_count * runs) * 1000 / ms;
  };
  const auto bare = [shell = "/bin/" + pipeline.shell](std::size_t /*client*/) {
    spawn_with_pipes(shell);
  };
  const auto served = [&](std::size_t client) {
    clients[client].execute(ids[client], {{"command", "true"}});
  };
  const std::vector<double> medians = interleaved_medians(
      {[&] { return per_second(bare); }, [&] { return per_second(served); }}, 5, 1);
  return {.name = "Commands, " + pipeline.name + " pipeline",
          .value = medians[1],
          .unit = "/s",
          .reference = Reference{"bare spawns", medians[0]},
          .target = 0.7,
          .more_is_better = true};
}

void add_latencies(std::vector<Figure>& figures, const Pipeline& pipeline, HttpClient& peer) {
  const EnvhostServer server{pipeline};
  ApiClient client{server};
  const std::string id = client.create();
  const auto add = [&](const std::string& name, const json::object& ours,
                       const json::object& theirs) {
    const auto on_peer = [&] {
      expect(peer.request("POST", "/execute", theirs).at("exit_code") == 0, "SWE-ReX");
      return peer.last_call_ms();
    };
    const auto on_envhost = [&] {
      client.execute(id, ours);
      return client.last_call_ms();
    };
    const std::vector<double> medians =
        interleaved_medians({on_peer, on_envhost}, static_cast<int>(scaled(100)), 10);
    figures.push_back({name + ", " + pipeline.name + " pipeline, median", medians[1], "ms",
                       Reference{"SWE-ReX", medians[0]}, 1.0 / 3});
  };
  add("argv true", {{"argv", json::array{"true"}}}, {{"command", json::array{"true"}}});
  add(pipeline.shell + " -c true", {{"command", "true"}},
      {{"command", json::array{pipeline.shell, "-c", "true"}}});
}

Figure fork_time_of(const Pipeline& pipeline) {
  constexpr std::size_t files = 5000;
  const EnvhostServer server{pipeline};
  ApiClient client{server};
  const std::string id = client.create();
  client.execute(id, {{"argv", json::array{"cp", "-a", source_tree(files).native() + "/.", "."}}});
  const std::string workspace = client.execute(id, {{"command", R"(printf %s "$PWD")"}});
  const std::string copy = server.folder() + "/copy";

  const auto by_cp = [&] {
    const double ms = time_program({"cp", "-a", workspace, copy});
    std::filesystem::remove_all(copy);
    return ms;
  };
  const auto by_fork = [&] {
    const std::string fork = client.fork(id);
    const double ms = client.last_call_ms();
    expect(std::stoul(client.execute(fork, {{"command", "find . -type f | wc -l"}})) == files,
           "fork");
    client.remove(fork);
    return ms;
  };
  const std::vector<double> medians =
      interleaved_medians({by_cp, by_fork}, static_cast<int>(scaled(9)), 1);
  return {"Fork, " + pipeline.name + " pipeline, median", medians[1], "ms",
          Reference{"cp -a", medians[0]}, 1.5};
}

}  // namespace

std::vector<Figure> serve_throughput() {
  return {throughput_of(local_pipeline()), throughput_of(default_pipeline())};
}

std::vector<Figure> serve_latency() {
  const std::string token = random_id();
  const ServerProcess swe_rex{"exec '" + test::program_dir() +
                              "/../bench-venv/bin/swerex-remote' --host 127.0.0.1 --port 0"
                              " --auth-token=" +
                              token};
  HttpClient peer{swe_rex.port(), "X-API-Key: " + token};
  std::vector<Figure> figures;
  add_latencies(figures, local_pipeline(), peer);
  add_latencies(figures, default_pipeline(), peer);
  return figures;
}

std::vector<Figure> serve_fork() {
  return {fork_time_of(local_pipeline()), fork_time_of(default_pipeline())};
}

}  // namespace envhost::bench
