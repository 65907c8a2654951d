// Programs that run another command: env, sudo, xargs, sh -c, eval and the like.
#pragma once

#include "shell_reader.hpp"

namespace envhost::policy {

struct Wrapped {
  Reading inner;
  // The wrapper does nothing that allow_commands would need to list.
  bool is_transparent = false;
};

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Empty unless the command hands on to others. `depth` is that of the inner ones.
std::optional<Wrapped> unwrap(const Command& command, int depth);

}  // namespace envhost::policy
