#include "host/cli/helper_programs.hpp"

#include <envhost/variable.hpp>

#include "host/cli/console.hpp"
#include "host/core/folders.hpp"
#include "host/core/pipeline_settings.hpp"
#include "host/core/printable.hpp"
#include "host/core/validator.hpp"
#include "link/run_program.hpp"
#include "paths/replace_file.hpp"
#include "text/random_id.hpp"
#include "wire/page_link.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::int64_t check_timeout_ms = 600'000;

std::vector<std::string> helper_argv(const char* name, const std::vector<std::string>& arguments) {
  // The dummy state folder keeps with_defaults from failing where there is no home folder.
  std::vector<std::string> words{with_defaults({.state_dir = "/dev/null"}).library_dir / name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

[[noreturn]] void exec_program(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  ::execv(pointers.front(), pointers.data());
  const Error error = system_failure("cannot run " + in_quotes(words.front()));
  throw Error{error.code(), std::string{error.what()} + "; build or install envhost again"};
}

class Serve final : public ServeCommand {
  int run(Invocation& invocation, const Words& /*words*/) override {
    exec_program(helper_argv("envhost-server", invocation.globals().arguments));
  }
};

class Ui final : public UiCommand {
  int run(Invocation& invocation, const Words& /*words*/) override {
    const Globals& globals = invocation.globals();
    if (!globals.server) {
      exec_program(helper_argv("envhost-server", globals.arguments));
    }
    if (listen_) {
      throw Error{Code::invalid_argument, "a server has the page on its own port; drop --listen"};
    }
    Globals server_alone = globals;
    server_alone.environment.reset();
    const std::string url = Invocation{server_alone}.call_internal(wire::MakePageLink{}).url;
    show_link(globals, globals.environment == "default"
                           ? url
                           : url + "&env=" + globals.environment.value_or(""));
    return 0;
  }
};

void refuse_server_and_workspace(const Globals& globals) {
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
    refuse_server_and_workspace(globals);
    std::vector<std::string> all;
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
    exec_program(helper_argv("envhost-conformance", all));
  }

 private:
  bool strict_ = false;
  std::optional<std::string> timeout_;
};

}  // namespace

void add_helper_commands(Commands& commands) { add<Conformance, Serve, Ui>(commands); }

void UiCommand::show_link(const Globals& globals, const std::string& url) const {
  globals.json ? print_json({{"url", url}}) : print(printable(url) + '\n');
  if (only_prints_ ||
      !(variable("DISPLAY") || variable("WAYLAND_DISPLAY") || variable("BROWSER"))) {
    return;
  }
  // Every user can read a program's arguments, so the link reaches the browser in a private file.
  // A browser from a snap can read neither /tmp nor a hidden folder of the home.
  const std::filesystem::path file =
      variable("HOME").value_or("/tmp") + "/envhost-sign-in-" + random_id(8) + ".html";
  std::string escaped;
  for (const char letter : url) {
    escaped += letter == '&' ? "&amp;" : letter == '"' ? "&quot;" : std::string{letter};
  }
  try {
    replace_file(file,
                 "<!doctype html><meta http-equiv=refresh content=\"0;url=" + escaped + "\">\n");
    const char* script = R"("${BROWSER:-xdg-open}" "$0" & { sleep 30; rm -f "$0"; } &)";
    link::ChildProcess{{.argv = {"sh", "-c", script, file}}}.wait(after_ms(10'000));
  } catch (const Error& error) {
    write_all(STDERR_FILENO,
              std::string{"envhost: open the link yourself: "} + error.what() + '\n');
  }
}

void check_with_server_program(const Globals& globals) {
  const json::object root = PipelineSettings{globals.choice}.file().root;
  const auto has_pool = [](const auto& named) {
    return named.value().get_object().contains("warm");
  };
  if (!root.contains("server") && !root.contains("warm") &&
      std::ranges::none_of(object_at(root, "pipelines"), has_pool)) {
    return;
  }
  link::ChildSpec server{.argv = helper_argv("envhost-server", globals.arguments)};
  server.argv.insert(server.argv.begin() + 1, "--json");
  const link::Finished finished = link::run_program(server, {}, after_ms(check_timeout_ms), -1);
  if (finished.exit_code == 0) {
    return;
  }
  if (finished.out.empty()) {
    throw Error{Code::internal, "the server program failed: " + link::last_lines(finished.err)};
  }
  const json::object error = parse_object(finished.out).at("error").as_object();
  throw Error{code_named(text_at(error, "code")), std::string{text_at(error, "message")}};
}

}  // namespace envhost::host::cli
