#include "kubernetes_setup.hpp"

#include <unistd.h>

#include <cstdlib>
#include <envhost/fd.hpp>
#include <filesystem>
#include <fstream>
#include <thread>

#include "benchmark.hpp"

namespace envhost::bench {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  expect(value != nullptr, "scripts/test-cluster env");
  return value;
}

std::string first_word_of(const fs::path& file) {
  std::string word;
  std::ifstream{file} >> word;
  return word;
}

fs::path cluster_folder() { return fs::path{variable("ENVHOST_TEST_KUBECONFIG")}.parent_path(); }

std::string node_folder() { return "/proc/" + first_word_of(cluster_folder() / "node.pid"); }

}  // namespace

std::string kubernetes_table(const std::string& keys) {
  return R"({ kubeconfig = ")" + variable("ENVHOST_TEST_KUBECONFIG") + R"(", )" + keys + " }";
}

std::string own_pods_table() {
  return kubernetes_table(
      R"(image = "envhost-test:busybox", memory = "64MiB", cpu_request = 0.01)");
}

std::vector<std::string> kubectl(const std::vector<std::string>& words) {
  std::vector<std::string> argv{variable("ENVHOST_TEST_KUBECTL"), "--kubeconfig",
                                variable("ENVHOST_TEST_KUBECONFIG"), "--cache-dir",
                                cluster_folder() / "cache"};
  argv.insert(argv.end(), words.begin(), words.end());
  return argv;
}

void await(const std::string& what, const std::function<bool()>& condition) {
  for (const Deadline end = after_ms(180'000); !condition();) {
    if (Clock::now() > end) {
      throw Error{Code::unavailable, "gave up waiting for " + what};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
}

std::vector<long> node_processes(const std::string& name) {
  const fs::path space = fs::read_symlink(node_folder() + "/ns/pid");
  std::vector<long> found;
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc"}) {
    std::error_code gone;
    if (first_word_of(entry.path() / "comm") == name &&
        fs::read_symlink(entry.path() / "ns/pid", gone) == space) {
      found.push_back(std::stol(entry.path().filename()));
    }
  }
  return found;
}

double node_traffic_bytes() {
  return std::stod(
      first_line_of(R"(awk '$1 == "uplink:" { print $2 + $10 }' )" + node_folder() + "/net/dev"));
}

double busy_ms(long pid) {
  const std::string ticks =
      first_line_of("awk '{ print $14 + $15 }' /proc/" + std::to_string(pid) + "/stat");
  return 1000 * std::stod(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace envhost::bench
