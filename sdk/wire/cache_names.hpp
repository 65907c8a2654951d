// The folders that checkpoints take for caches by their names alone.
#pragma once

#include <string_view>

namespace envhost::wire {

// Python's own cache has no tag, and its tools tag theirs only after making them.
inline bool is_cache_name(std::string_view name) {
  return name == "__pycache__" || name == ".pytest_cache" || name == ".mypy_cache" ||
         name == ".ruff_cache";
}

}  // namespace envhost::wire
