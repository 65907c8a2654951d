// The timeline page in headless Chromium, as page.py measures it.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> page() {
  const ScriptFigures figure{"page.py"};
  return {figure("Opening on 10,000 steps", "open", "on 100", 1.5),
          figure("Opening a step of 20,000 files", "step", "of 200", {}),
          figure("Jumping to its last file", "jump", "of 200", 2),
          figure("Filtering its files", "filter", "of 200", 2),
          figure("The page's longest pause meanwhile", "pause", "of 200", {})};
}

}  // namespace envhost::bench
