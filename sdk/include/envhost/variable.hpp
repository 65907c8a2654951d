#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace envhost {

// One of this process's environment variables. Nothing if it is unset or empty.
inline std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr && *value != '\0' ? std::optional<std::string>{value} : std::nullopt;
}

}  // namespace envhost
