// envhost beside Codex's own executor, which is native code too. peer.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> peer() {
  const ScriptFigures figure{"peer.py"};
  const char* codex = "codex-exec-server";
  return {figure("bash -c true, median", "command", codex, 1),
          figure("Read 4 KB, median", "read", codex, 1),
          figure("Streaming 100 MB of output, median", "stream", codex, 1)};
}

}  // namespace envhost::bench
