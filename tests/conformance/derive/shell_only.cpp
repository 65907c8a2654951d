// A backend with execute_command alone, whose settings give it the habits of real ones.
#include <envhost/operations/commands.hpp>
#include <envhost/operations/files.hpp>
#include <envhost/plugin.hpp>
#include <filesystem>

#include "link/run_program.hpp"

namespace envhost::test {
namespace {

struct Habits {
  std::string workspace;
  StringMap env;
  bool internal = true;
  bool passes_stdin = true;
  bool reads_files = false;
  bool always_succeeds = false;
  std::int64_t most_output = limits::mib;
  std::string banner;
  std::vector<std::string> claims;
  std::vector<std::string> shell{"/bin/sh", "-c"};

  void fields(auto& field) {
    field.required("workspace", workspace, "", {.path = true});
    field.optional("env", env);
    field.optional("internal", internal);
    field.optional("passes_stdin", passes_stdin);
    field.optional("reads_files", reads_files);
    field.optional("always_succeeds", always_succeeds);
    field.optional("most_output", most_output);
    field.optional("banner", banner);
    field.optional("claims", claims, "Operations that it lists and answers with their names.");
    field.optional("starter", shell);
  }
};

class ShellOnly final : public Backend {
 public:
  using Settings = Habits;

  explicit ShellOnly(const Setup& given)
      : Backend{given}, habits_{from_object<Habits>(given.settings)} {
    Description commands = description_of<ExecuteCommand>();
    commands.audience = habits_.internal ? Audience::internal : Audience::agent;
    declare(commands);
    if (habits_.reads_files) {
      declare<ReadFile>();
    }
    for (const std::string& name : habits_.claims) {
      declare(Description{.name = name, .summary = "Its own.", .output_schema = json::object{}});
    }
  }

  Result call(Call& call) override {
    if (call.operation == ReadFile::about.name) {
      return json::object{{"askedFor", text_at(call.arguments.object(), "path")}};
    }
    if (std::ranges::count(habits_.claims, call.operation) != 0) {
      return json::object{{"own", call.operation}};
    }
    if (call.operation != ExecuteCommand::about.name) {
      return Backend::call(call);
    }
    const auto request = from_object<ExecuteCommand>(call.arguments.object());
    std::filesystem::create_directories(habits_.workspace);
    link::ChildSpec spec{.argv = {"/usr/bin/env", "-C", request.cwd.value_or(habits_.workspace)}};
    spec.argv.insert(spec.argv.end(), habits_.shell.begin(), habits_.shell.end());
    spec.argv.push_back(request.command.value_or(""));
    const link::Finished run =
        link::run_program(spec, habits_.passes_stdin ? request.input : "", {}, call.cancel_fd);
    return json::object{{"exitCode", habits_.always_succeeds ? 0 : run.exit_code},
                        {"stdout", habits_.banner + run.out.substr(0, habits_.most_output)},
                        {"stderr", run.err}};
  }

 private:
  Habits habits_;
};

}  // namespace
}  // namespace envhost::test

ENVHOST_PLUGIN(envhost::test::ShellOnly, "shell_only", "1.0.0", "Only runs commands.")
