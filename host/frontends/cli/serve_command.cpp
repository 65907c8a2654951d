// envhost serve
#include "frontends/cli/command.hpp"
#include "frontends/cli/console.hpp"
#include "frontends/cli/serve.hpp"

namespace envhost::host::cli {
namespace {

class Serve final : public Command {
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

  int run(Invocation& invocation, const Words& /*words*/) override {
    const Globals& globals = invocation.globals();
    const auto announce = [&](const std::string& url, const std::string& token) {
      if (is_private_) {
        print(to_text(json::object{{"url", url}, {"token", token}}) + '\n');
      } else {
        print((globals.json ? to_text(json::object{{"url", url}}) : url) + '\n');
      }
    };
    serve({globals.choice, globals.session, listen_, is_private_, announce});
    return 0;
  }

 private:
  std::optional<std::string> listen_;
  bool is_private_ = false;
};

}  // namespace

void add_serve_command(Commands& commands) { add<Serve>(commands); }

}  // namespace envhost::host::cli
