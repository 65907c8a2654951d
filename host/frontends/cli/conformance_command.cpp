// envhost conformance
#include "core/folders.hpp"
#include "frontends/cli/command.hpp"

namespace envhost::host::cli {
namespace {

void refuse_real_places(const Globals& globals) {
  if (globals.server) {
    throw Error{Code::invalid_argument,
                "conformance would change that served environment; drop --server and "
                "ENVHOST_SERVER, and test a server through pipeline = [\"remote\"]"};
  }
  if (globals.choice.workspace) {
    throw Error{Code::invalid_argument,
                "conformance works in scratch folders, under TMPDIR; drop --workspace"};
  }
}

class Conformance final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "conformance",
            .summary = "Run the backend suite against the pipeline, in scratch folders",
            .words = "[FILTER]",
            .most_words = 1,
            .examples =
                "  envhost -c envhost.toml conformance\n"
                "  envhost conformance 'commands,files/*edit*'"};
  }

  void declare(Options& options) override {
    options.flag("--strict", strict_, "Count what is unsupported as failed");
    options.text("--timeout", "SECONDS", timeout_, "How long one test may take (default: 120)");
  }

  int run(Invocation& invocation, const Words& words) override {
    const Globals& globals = invocation.globals();
    refuse_real_places(globals);
    // The suite uses none of the user's state, so there need be no folder for it.
    const Installation installation = with_defaults({.state_dir = "/dev/null"});
    std::vector<std::string> all{installation.library_dir / "envhost-conformance"};
    const auto pass = [&all](const char* option, const auto& value) {
      if (value) {
        all.insert(all.end(), {option, std::string{*value}});
      }
    };
    if (globals.json) {
      all.emplace_back("--json");
    }
    if (strict_) {
      all.emplace_back("--strict");
    }
    pass("--config", find_settings_file(globals.choice));
    pass("--pipeline", globals.choice.name);
    pass("--timeout", timeout_);
    all.emplace_back("--");
    all.insert(all.end(), words.all.begin(), words.all.end());

    std::vector<char*> pointers(all.size() + 1);
    std::ranges::transform(all, pointers.begin(), [](std::string& word) { return word.data(); });
    ::execv(pointers.front(), pointers.data());
    throw system_failure("cannot run the suite, " + in_quotes(all.front()));
  }

 private:
  bool strict_ = false;
  std::optional<std::string> timeout_;
};

}  // namespace

void add_conformance_command(Commands& commands) { add<Conformance>(commands); }

}  // namespace envhost::host::cli
