// Checkpoints and forks of a whole container. machine.py does the work.
#include "benchmark.hpp"
#include "python_timer.hpp"

namespace envhost::bench {

std::vector<Figure> machine() {
  const auto measured = pairs_from_script("machine.py");
  const auto figure = [&](const char* name, const char* key, const char* unit, const char* peer,
                          std::optional<double> target) {
    return Figure{name, measured.at(key).first, unit, Reference{peer, measured.at(key).second},
                  target};
  };
  return {figure("A step that changes one file", "step", "ms", "docker commit", 1.0 / 30),
          figure("Its undo", "undo", "ms", "a start from a commit", 1.0 / 20),
          figure("A cold create", "create", "ms", "docker run", 1.3),
          figure("The same with the network middleware", "routed", "ms", "docker run", 1.3),
          figure("The same on Docker's own bridge", "bridge", "ms", "docker run", 1.3),
          figure("A cold create and a first command", "first", "ms", "run and exec", {}),
          figure("The first undo of an image's file", "fetch", "ms", "a start from a commit", {}),
          figure("Eight forks", "fork", "ms", "a commit, eight starts", 1),
          figure("The same, to each one's first result", "used", "ms", "and eight execs", {}),
          figure("The store", "store", "MB", "the image", {}),
          figure("Memory of the container", "guest", "MiB", "workspace scope", {}),
          figure("Memory of the server, for each", "host", "MiB", "workspace scope", {})};
}

}  // namespace envhost::bench
