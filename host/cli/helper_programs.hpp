// `serve` and `conformance` are separate programs in lib/envhost, so that the other commands need
// not load their libraries at start.
#pragma once

#include "host/cli/command.hpp"

namespace envhost::host::cli {

// `envhost serve` execs the server program, which parses the same arguments again. Both programs
// derive their command from this class, so that they agree on its options.
class ServeCommand : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "serve",
            .summary = "Serve many environments over HTTP, MCP and E2B's API",
            .examples = "  envhost serve\n  envhost -c envhost.toml serve --listen 127.0.0.1:0"};
  }

  void declare(Options& options) override {
    options.text("--listen", "HOST:PORT", listen_, "Where to listen (default: 127.0.0.1:7464)");
    options.flag("--private", is_private_, "Serve only the caller, until standard input ends");
  }

 protected:
  std::optional<std::string> listen_;
  bool is_private_ = false;
};

// For `envhost check`: throws what the server program finds wrong with its part of the settings.
void check_with_server_program(const Globals& globals);

}  // namespace envhost::host::cli
