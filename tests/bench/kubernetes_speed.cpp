// The Kubernetes backend beside kubectl, and a warm environment beside a cold one.
#include <iostream>

#include "benchmark.hpp"
#include "kubernetes_setup.hpp"
#include "link/run_program.hpp"
#include "serve_setup.hpp"
#include "text/json_path.hpp"

namespace envhost::bench {
namespace {

std::string pod_of(ApiClient& client, const std::string& id) {
  return std::string{text_at(client.call(id, "environment_status", {}), "sandboxId")};
}

// The node has then done all its work on it, and none of that falls into the next sample.
void remove_wholly(ApiClient& client, const std::string& id) {
  const std::string pod = pod_of(client, id);
  client.remove(id);
  const link::Finished run =
      link::run_program({.argv = kubectl({"wait", "--for=delete", "--timeout=100s", "pod/" + pod})},
                        "", after_ms(120'000), -1);
  expect(run.exit_code == 0, "kubectl wait: " + run.err);
}

std::vector<Figure> command_latency(ApiClient& client) {
  const std::string plain = client.create({{"pipeline", "plain"}});
  const std::string saved = client.create();
  const auto command_in = [&](const std::string& id) -> Sample {
    return [&] {
      client.execute(id, {{"command", "true"}});
      return client.last_call_ms();
    };
  };
  const auto peer = kubectl({"exec", pod_of(client, plain), "--", "sh", "-c", "true"});
  const std::vector<double> medians = interleaved_medians(
      {command_in(plain), command_in(saved), [&] { return time_program(peer); }}, 10, 5);
  remove_wholly(client, plain);
  remove_wholly(client, saved);
  const Reference exec{"kubectl exec", medians[2]};
  return {{"A command, median", medians[0], "ms", exec, 1.0 / 20},
          {"A command with checkpoints, median", medians[1], "ms", exec, 1.0 / 20}};
}

Figure time_to_first_result(ApiClient& client) {
  const auto await_pool = [&] {
    await("the warm pool",
          [&] { return contains(client.metrics(), "envhost_warm_ready{pipeline=\"warm\"} 1\n"); });
  };
  const auto start = [&](const char* pipeline) -> Sample {
    return [&, pipeline] {
      await_pool();
      std::string id;
      const double time = time_ms([&] {
        id = client.create({{"pipeline", pipeline}});
        expect(client.execute(id, {{"command", "echo ready"}}) == "ready\n", "echo");
      });
      remove_wholly(client, id);
      return time;
    };
  };
  const std::vector<double> medians = interleaved_medians({start("warm"), start("default")}, 7, 1);
  return {"Create to first result, warm, median", medians[0], "ms", Reference{"cold", medians[1]},
          1.0 / 20};
}

}  // namespace

std::vector<Figure> kubernetes_speed() {
  std::cout << link::run_program({.argv = kubectl({"version"})}, "", after_ms(30'000), -1).out
            << '\n';
  const EnvhostServer server{{.layers = R"(["checkpoint", "kubernetes"])",
                              .settings = "kubernetes = " + own_pods_table() + R"(
    pipelines.plain = { pipeline = ["kubernetes"] }
    pipelines.warm = { pipeline = ["checkpoint", "kubernetes"], warm = 1 })"}};
  ApiClient client{server};
  const Figure start = time_to_first_result(client);
  std::vector<Figure> figures = command_latency(client);
  figures.push_back(start);
  return figures;
}

}  // namespace envhost::bench
