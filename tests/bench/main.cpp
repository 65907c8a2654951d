// envhost_bench [--check] [NAME] prints a Markdown table for one benchmark, for each NAME-*, or for
// all. With --check, a missed target makes it fail.
#include <csignal>
#include <cstdlib>
#include <envhost/error.hpp>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "benchmark.hpp"

namespace envhost::bench {
namespace {

struct Benchmark {
  std::string_view name;
  std::string_view about;
  std::vector<Figure> (*measure)();
};

constexpr std::array benchmarks{
    Benchmark{"local", R"(MCP on stdio, pipeline ["pdf", "local"])", local},
    Benchmark{"local-default", "the same with the default pipeline", local_default},
    Benchmark{"checkpoint", R"(MCP on stdio, pipeline ["checkpoint", "local"])", checkpoint},
    Benchmark{"checkpoint-bulk", "the same, with virtual environments and a large file",
              checkpoint_bulk},
    Benchmark{"agents", "whole runs of the program on 50,000 files of 2 KB", agents},
    Benchmark{"page", "envhost ui in headless Chromium, until a diff's lines are there", page},
    Benchmark{"peer", "default settings, from Python, beside codex-exec-server", peer},
    Benchmark{"search", "search_files over MCP on 50,000 files, beside ripgrep", search},
    Benchmark{"tokens", "one task under the real Codex, with a scripted model", tokens},
    Benchmark{"streams", "default pipeline, a file of 2 GB, beside a bare pipe", streams},
    Benchmark{"scale-files", "500,000 files beside 50,000, of 2 KB each", scale_files},
    Benchmark{"scale-bytes", "10 GiB beside 1 GiB, in files of 64 MiB", scale_bytes},
    Benchmark{"scale-checkpoints", "20,000 steps beside 2,000", scale_checkpoints},
    Benchmark{"confine", "MCP on stdio, image envhost-test:busybox", confine},
    Benchmark{"network", "to a host in another network namespace; it needs root", network},
    Benchmark{"docker", R"(pipeline ["docker"] with its defaults, image envhost-test:busybox)",
              docker},
    Benchmark{"machine", "a served container of an image with 100,000 files", machine},
    Benchmark{"e2b", "MCP on stdio, to envhost serve over Docker, 50 ms away", e2b},
    Benchmark{"kubernetes-speed", "envhost serve, image envhost-test:busybox", kubernetes_speed},
    Benchmark{"kubernetes-pods", R"(one server, pipeline ["checkpoint", "kubernetes"])",
              kubernetes_pods},
    Benchmark{"kubernetes-streams", "many hosts attached to one pod", kubernetes_streams},
    Benchmark{"serve-memory",
              "default pipeline, 64 clients, 1024 descriptors, 100 inotify instances",
              serve_memory},
    Benchmark{"serve-idle", "default pipeline, 5,000 environments that have each done some work",
              serve_idle},
    Benchmark{"serve-throughput", "64 clients, each running true in its own environment",
              serve_throughput},
    Benchmark{"serve-latency", "one client, beside SWE-ReX's POST /execute", serve_latency},
    Benchmark{"serve-fork", "a workspace of 5,000 files", serve_fork},
    Benchmark{"serve-growth", "default pipeline, 4 clients, the server and all beneath it",
              serve_growth},
};

std::string amount(double value, std::string_view unit) {
  std::ostringstream text;
  text << std::setprecision(value < 1000 ? 3 : 6) << value << ' ' << unit;
  return text.str();
}

void print_row(const std::array<std::string, 6>& cells) {
  constexpr std::array widths{42, 10, 28, 8, 8, 3};
  for (std::size_t column = 0; column < cells.size(); ++column) {
    std::cout << "| " << std::left << std::setw(widths.at(column)) << cells.at(column) << ' ';
  }
  std::cout << "|\n";
}

// Returns whether it meets its target.
bool print_figure(const Figure& figure) {
  const std::optional<Reference>& reference = figure.reference;
  const double judged = reference ? figure.value / reference->value : figure.value;
  const double target = figure.target.value_or(judged);
  const bool is_met = figure.more_is_better ? judged >= target : judged <= target;
  print_row({figure.name, amount(figure.value, figure.unit),
             reference ? amount(reference->value, figure.unit) + ", " + reference->name : "",
             reference ? amount(judged, "x") : "",
             figure.target ? amount(*figure.target, reference ? "x" : figure.unit) : "",
             figure.target ? (is_met ? "yes" : "NO") : ""});
  return is_met;
}

void print_machine() {
  std::cout << "envhost " ENVHOST_VERSION ", built with g++ " __VERSION__ "\n"
            << first_line_of(R"sh(. /etc/os-release; echo "$PRETTY_NAME, $(uname -srm)")sh")
            << ", sh is " << first_line_of("readlink -f /bin/sh") << '\n'
            << first_line_of("nproc") << " cores of "
            << first_line_of("LC_ALL=C lscpu | sed -n 's/^Model name: *//p'") << ", "
            << first_line_of("awk '/^MemTotal/ { printf \"%.1f\", $2 / 1048576 }' /proc/meminfo")
            << " GiB, load " << first_line_of("cut -d ' ' -f 1 /proc/loadavg") << '\n';
}

bool is_named(const Benchmark& benchmark, std::string_view name) {
  return benchmark.name == name || benchmark.name.starts_with(std::string{name} + '-');
}

int run(std::vector<std::string_view> names) {
  const bool checks = std::erase(names, "--check") > 0;
  int misses = 0;
  std::vector<Benchmark> chosen;
  std::string known;
  for (const Benchmark& benchmark : benchmarks) {
    known += " " + std::string{benchmark.name};
    if (names.empty() || (names.size() == 1 && is_named(benchmark, names[0]))) {
      chosen.push_back(benchmark);
    }
  }
  if (chosen.empty()) {
    throw Error{Code::invalid_argument, "give no argument, or one of:" + known};
  }
  print_machine();
  for (const Benchmark& benchmark : chosen) {
    std::cout << '\n' << benchmark.name << ": " << benchmark.about << "\n\n" << std::flush;
    if (is_named(benchmark, "kubernetes") && std::getenv("ENVHOST_TEST_KUBECONFIG") == nullptr) {
      std::cout << "Skipped: it needs the cluster that scripts/bench starts.\n";
      continue;
    }
    const std::vector<Figure> figures = benchmark.measure();
    print_row({"Figure", "Measured", "Floor or peer", "Ratio", "Target", "Met"});
    print_row({"---", "---", "---", "---", "---", "---"});
    for (const Figure& figure : figures) {
      misses += print_figure(figure) ? 0 : 1;
    }
  }
  std::cout << "\nMissed targets: " << misses << '\n';
  return checks && misses > 0 ? 1 : 0;
}

}  // namespace
}  // namespace envhost::bench

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return envhost::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
