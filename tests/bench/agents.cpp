// What hooks and forks cost. agents.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> agents() {
  const ScriptFigures figure{"agents.py"};
  return {figure("A hook before a call", "before", "shadow git", 1.0 / 30),
          figure("A hook after a call that changed a file", "after", "shadow git", 1.0 / 30),
          figure("A later run starts its program", "run", "git status and a confined start", 1),
          figure("A fork", "fork", "cp -a", 0.5)};
}

}  // namespace envhost::bench
