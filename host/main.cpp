#include "host/cli/program.hpp"

int main(int argc, char** argv) {
  using namespace envhost::host::cli;  // NOLINT(google-build-using-namespace)
  Commands commands;
  for (const auto add_some :
       {add_agent_commands, add_run_command, add_exec_command, add_shell_command, add_file_commands,
        add_history_commands, add_fork_commands, add_forward_command, add_call_command,
        add_pipeline_commands, add_helper_commands}) {
    add_some(commands);
  }
  return run(commands, argc, argv);
}
