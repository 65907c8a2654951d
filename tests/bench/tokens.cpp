// What envhost puts in a model's context, beside the last release. tokens.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> tokens() {
  const auto bytes = pairs_from_script("tokens.py");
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
