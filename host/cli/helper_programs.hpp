// `serve`, `ui` and `conformance` are separate programs in lib/envhost, so that the other commands
// need not load their libraries at start.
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

// Likewise for `envhost ui`, unless it is to open a server's page.
class UiCommand : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "ui",
            .summary = "Open the timeline page, to review and undo steps in a browser",
            .examples = "  envhost ui\n  envhost --server http://127.0.0.1:7464 ui"};
  }

  void declare(Options& options) override {
    options.text("--listen", "HOST:PORT", listen_, "Where on loopback (default: a free port)");
    options.flag("--no-open", only_prints_, "Only print the link");
  }

 protected:
  // Prints the link, and opens it in the desktop's browser.
  void show_link(const Globals& globals, const std::string& url) const;

  std::optional<std::string> listen_;
  bool only_prints_ = false;
};

// For `envhost check`: throws what the server program finds wrong with its part of the settings.
void check_with_server_program(const Globals& globals);

}  // namespace envhost::host::cli
