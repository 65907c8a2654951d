#include "benchmark.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include "link/child_process.hpp"

namespace envhost::bench {

double time_ms(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>{Clock::now() - start}.count();
}

void expect(bool holds, const std::string& what) {
  if (!holds) {
    throw Error{Code::internal, "wrong result from " + what};
  }
}

double time_program(std::vector<std::string> argv) {
  std::vector<char*> pointers(argv.size() + 1);
  std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
  int status = -1;
  const double time = time_ms([&] {
    pid_t pid = 0;
    if (::posix_spawnp(&pid, pointers[0], nullptr, nullptr, pointers.data(), environ) == 0) {
      ::waitpid(pid, &status, 0);
    }
  });
  expect(status == 0, argv.front());
  return time;
}

double spawn_and_wait() { return time_program({"/bin/sh", "-c", "true"}); }

double spawn_bash_and_wait() { return time_program({"/bin/bash", "-c", "true"}); }

Reference floor_of(double spawn_ms) { return {"spawn sh -c true", spawn_ms}; }

std::vector<double> interleaved_medians(const std::vector<Sample>& samples, int rounds,
                                        int runs_per_round) {
  std::vector<std::vector<double>> times(samples.size());
  // Round 0 only warms the caches.
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t index = 0; index < samples.size(); ++index) {
      for (int run = 0; run < runs_per_round; ++run) {
        const double time = samples[index]();
        if (round > 0) {
          times[index].push_back(time);
        }
      }
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& series : times) {
    std::sort(series.begin(), series.end());
    medians.push_back(series[series.size() / 2]);
  }
  return medians;
}

std::size_t scaled(std::size_t count) {
  const char* percent = std::getenv("BENCH_PERCENT");
  return std::max<std::size_t>(1, percent != nullptr ? count * std::stoul(percent) / 100 : count);
}

std::string first_line_of(const std::string& command) {
  Pipe output = Pipe::make();
  const link::ChildProcess shell{{.argv = {"sh", "-c", command}, .output = output.write.get()}};
  output.write.reset();
  const std::string text = read_all(output.read.get(), 65536);
  return text.substr(0, text.find('\n'));
}

}  // namespace envhost::bench
