#include "benchmark.hpp"

#include "link/child_process.hpp"

namespace envhost::bench {

double time_ms(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>{Clock::now() - start}.count();
}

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

std::string first_line_of(const std::string& command) {
  Pipe output = Pipe::make();
  const link::ChildProcess shell{{.argv = {"sh", "-c", command}, .output = output.write.get()}};
  output.write.reset();
  const std::string text = read_all(output.read.get(), 65536);
  return text.substr(0, text.find('\n'));
}

}  // namespace envhost::bench
