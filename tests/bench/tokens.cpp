// What envhost puts in a model's context, beside the last release. tokens.py does the work.
#include <sstream>

#include "benchmark.hpp"
#include "link/run_program.hpp"
#include "python_timer.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {

std::vector<Figure> tokens() {
  const link::Finished script = link::run_program(
      {.argv = {python_program(), test::program_dir() + "/../../tests/bench/tokens.py"}}, "", {},
      -1);
  expect(script.exit_code == 0, "tokens.py: " + script.err);
  std::map<std::string, std::pair<double, double>> bytes;
  std::istringstream lines{script.out};
  for (std::string name; lines >> name;) {
    lines >> bytes[name].first >> bytes[name].second;
  }
  const auto beside_release = [&](const char* name, const char* key, std::optional<double> target) {
    return Figure{name, bytes.at(key).first, "B", Reference{"14b7728", bytes.at(key).second},
                  target};
  };
  return {{"Names, descriptions and input schemas", bytes.at("listing").first, "B", {}, 11'000},
          {"The same with --core-tools", bytes.at("core").first, "B", {}, 5000},
          beside_release("Tools and instructions, as Codex sends", "tools", {}),
          beside_release("The text of 11 results", "results", {}),
          beside_release("Both", "task", 0.5)};
}

}  // namespace envhost::bench
