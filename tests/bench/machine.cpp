// Checkpoints and forks of a whole container. machine.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> machine() {
  const ScriptFigures figure{"machine.py"};
  return {figure("A step that changes one file", "step", "docker commit", 1.0 / 30),
          figure("Its undo", "undo", "a start from a commit", 1.0 / 20),
          figure("A cold create", "create", "docker run", 1.3),
          figure("The same with the network middleware", "routed", "docker run", 1.3),
          figure("The same on Docker's own bridge", "bridge", "docker run", 1.3),
          figure("A cold create and a first command", "first", "run and exec", {}),
          figure("The first undo of an image's file", "fetch", "a start from a commit", {}),
          figure("Eight forks", "fork", "a commit, eight starts", 1),
          figure("The same, to each one's first result", "used", "and eight execs", {}),
          figure("The store", "store", "the image", {}, "MB"),
          figure("Memory of the container", "guest", "workspace scope", {}, "MiB"),
          figure("Memory of the server, for each", "host", "workspace scope", {}, "MiB")};
}

}  // namespace envhost::bench
