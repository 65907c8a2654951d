// Puts a server together from its parts.
#pragma once

#include <functional>

#include "core/pipeline.hpp"

namespace envhost::host::cli {

struct ServeOptions {
  PipelineChoice choice;
  std::string session;                  // of the default environment
  std::optional<std::string> listen{};  // in place of the setting
  bool is_private = false;
  std::function<void(const std::string& url, const std::string& token)> on_ready{};
};

// Serves until SIGTERM or SIGINT, and drains. Call it before other threads exist.
void serve(const ServeOptions& options);

}  // namespace envhost::host::cli
