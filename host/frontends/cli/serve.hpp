// Puts a server together from its parts.
#pragma once

#include <functional>

#include "core/pipeline.hpp"

namespace envhost::host::cli {

struct ServeOptions {
  PipelineChoice choice;
  std::string session;                  // of the default environment
  std::optional<std::string> listen{};  // in place of the setting
  std::function<void(const std::string& url)> on_ready{};
};

// Serves until SIGTERM or SIGINT, and drains. Call it before other threads exist.
void serve(const ServeOptions& options);

}  // namespace envhost::host::cli
