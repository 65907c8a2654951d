// envhost beside Codex's own executor, which is native code too. peer.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> peer() {
  const auto measured = pairs_from_script("peer.py");
  const auto figure = [&](const char* name, const char* key) {
    return Figure{name, measured.at(key).first, "ms",
                  Reference{"codex-exec-server", measured.at(key).second}, 1};
  };
  return {figure("bash -c true, median", "command"), figure("Read 4 KB, median", "read"),
          figure("Streaming 100 MB of output, median", "stream")};
}

}  // namespace envhost::bench
