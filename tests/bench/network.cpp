// What the network middleware costs. network.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> network() {
  const auto measured = pairs_from_script("network.py");
  const double spawn_ms = interleaved_medians({spawn_and_wait}, 20, 10)[0];
  std::vector<Figure> figures;
  for (const std::string backend : {"confined", "docker"}) {
    const auto [rate, direct_rate] = measured.at("download-" + backend);
    const auto [delay, direct_delay] = measured.at("connect-" + backend);
    figures.push_back(
        {"Download, " + backend, rate, "MB/s", Reference{"direct", direct_rate}, 0.5, true});
    figures.push_back({"Added to a new connection, " + backend, delay - direct_delay, "ms",
                       floor_of(spawn_ms), 1});
  }
  for (const auto& [name, key] : {std::pair{"Confined start with a network", "start"},
                                  {"The same with the user's tools", "start-tools"}}) {
    figures.push_back(
        {name, measured.at(key).first, "ms", Reference{"plain", measured.at(key).second}, 1.3});
  }
  const auto [routed, plain] = measured.at("idle");
  figures.push_back({"Added to each of 500 idle environments", routed - plain, "MiB", {}, 0.5});
  return figures;
}

}  // namespace envhost::bench
