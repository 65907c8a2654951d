// What each environment costs the host, the cluster's programs and the network.
#include <fstream>
#include <list>
#include <map>
#include <thread>

#include "benchmark.hpp"
#include "kubernetes_setup.hpp"
#include "mcp_client.hpp"
#include "memory.hpp"
#include "serve_setup.hpp"

namespace envhost::bench {
namespace {

using namespace std::chrono_literals;

// Three of the stream's beats. Spare threads and keepers end within it too.
constexpr auto idle_time = 60s;

Pipeline pods_pipeline(const std::string& table) {
  return {.layers = R"(["checkpoint", "kubernetes"])", .settings = "kubernetes = " + table};
}

// PSS in MiB, by the name of the program.
std::map<std::string, double> node_memory() {
  std::map<std::string, double> memory;
  for (const char* name : {"kube-apiserver", "kubelet", "containerd", "containerd-shim"}) {
    memory[name] = 0;
    for (const long pid : node_processes(name)) {
      memory[name] += footprint_of(pid).pss;
    }
  }
  return memory;
}

void add_node_growth(std::vector<Figure>& figures, const std::map<std::string, double>& before,
                     const std::string& each, std::size_t count) {
  for (const auto& [name, after] : node_memory()) {
    figures.push_back({std::string{name}.append(", PSS for each ").append(each),
                       (after - before.at(name)) / static_cast<double>(count), "MiB"});
  }
}

// Waits out the idle time.
void add_idle_costs(std::vector<Figure>& figures, long server, double count) {
  const std::map<std::string, long> programs{
      {"The server", server}, {"kube-apiserver", node_processes("kube-apiserver").at(0)}};
  std::map<std::string, double> before;
  for (const auto& [name, pid] : programs) {
    before[name] = busy_ms(pid);
  }
  const double traffic = node_traffic_bytes();
  std::this_thread::sleep_for(idle_time);
  const double seconds = idle_time.count();
  figures.push_back(
      {"Idle traffic of each", (node_traffic_bytes() - traffic) / seconds / count, "B/s"});
  for (const auto& [name, pid] : programs) {
    figures.push_back(
        {name + ", idle processor time in all", (busy_ms(pid) - before[name]) / seconds, "ms/s"});
  }
}

}  // namespace

std::vector<Figure> kubernetes_pods() {
  const std::size_t count = scaled(50);
  const auto pods = static_cast<double>(count);
  const std::size_t other_pods = node_processes("containerd-shim").size();
  const EnvhostServer server{pods_pipeline(own_pods_table())};
  ApiClient client{server};
  // Loads the plugins and libraries, which are no environment's own cost.
  const std::string first = client.create();
  client.execute(first, {{"command", "true"}});
  const Memory base = footprint_of(server.pid());
  const std::map<std::string, double> node = node_memory();

  std::vector<std::string> ids(count);
  const double start_ms = time_ms([&] {
    on_threads(count, [&](std::size_t index) {
      ApiClient own{server};
      ids[index] = own.create();
      own.call(ids[index], "write_file", {{"path", "name"}, {"content", ids[index]}});
      expect(own.execute(ids[index], {{"command", "cat name"}}) == ids[index], "cat");
    });
  });
  std::vector<Figure> figures{
      {std::to_string(count) + " pods at once, to the last result", start_ms / 1000, "s"}};
  add_idle_costs(figures, server.pid(), pods + 1);
  const Memory full = footprint_of(server.pid());
  figures.insert(figures.end(),
                 {{"The server with one environment, PSS", base.pss, "MiB"},
                  {"The server, PSS for each more", (full.pss - base.pss) / pods, "MiB"},
                  {"The server, threads for each more", (full.threads - base.threads) / pods, ""},
                  {"The server, descriptors for each more",
                   (full.descriptors - base.descriptors) / pods, ""}});
  add_node_growth(figures, node, "pod", count);

  double inside = 0;
  for (const std::string& id : ids) {
    expect(client.execute(id, {{"command", "cat name"}}) == id, "cat");
    inside += std::stod(client.execute(
        id, {{"command",
              "cd /sys/fs/cgroup; cat memory.current || cat memory/memory.usage_in_bytes"}}));
    client.remove(id);
  }
  client.remove(first);
  figures.push_back({"Each container's cgroup, with its cache", inside / pods / (1 << 20), "MiB"});
  await("the pods to go", [&] { return node_processes("containerd-shim").size() <= other_pods; });
  return figures;
}

// A pod's own cost would hide its stream's, and a node holds too few pods to stand out from the
// swings of Go's collector.
std::vector<Figure> kubernetes_streams() {
  const std::size_t count = scaled(200);
  const EnvhostServer server{
      pods_pipeline(kubernetes_table(R"(image = "envhost-test:busybox", memory = "2GiB")"))};
  ApiClient client{server};
  const std::string id = client.create();
  const std::string pod{text_at(client.call(id, "environment_status", {}), "sandboxId")};
  const std::string settings = server.folder() + "/attached.toml";
  std::ofstream{settings} << "pipeline = ['kubernetes']\nkubernetes = "
                          << kubernetes_table("pod = " + in_quotes(pod));

  const std::map<std::string, double> node = node_memory();
  std::list<McpClient> hosts;
  const double attach_ms = time_ms([&] {
    while (hosts.size() < count) {
      run_true(hosts.emplace_back(settings, server.folder() + "/hosts"));
    }
  });
  std::vector<Figure> figures{
      {"Attach to first result, mean", attach_ms / static_cast<double>(count), "ms"}};
  add_node_growth(figures, node, "stream", count);
  hosts.clear();
  client.remove(id);
  return figures;
}

}  // namespace envhost::bench
