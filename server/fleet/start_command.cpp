#include "server/fleet/start_command.hpp"

#include <envhost/operations/commands.hpp>

namespace envhost::server {

void check_start_commands(const Settings& settings, const Catalogue& catalogue) {
  for (const auto& [name, command] : settings.start_commands) {
    try {
      std::ignore = catalogue.at(name);
    } catch (const Error& error) {
      throw Error{Code::invalid_argument, std::string{"[server.start_commands]: "} + error.what()};
    }
  }
}

void run_start_command(const Settings& settings, const Catalogue& catalogue,
                       const std::string& pipeline, Environment& environment, int cancel_fd) {
  auto found = settings.start_commands.find(pipeline);
  // The pipeline that `serve --pipeline` names is the default one too.
  if (found == settings.start_commands.end() && catalogue.at(default_name).name == pipeline) {
    found = settings.start_commands.find(std::string{default_name});
  }
  if (found == settings.start_commands.end()) {
    return;
  }
  const Result result = environment.call({.operation = ExecuteCommand::about.name,
                                          .arguments = {{"command", found->second}},
                                          .cancel_fd = cancel_fd});
  Call{.cancel_fd = cancel_fd}.throw_if_cancelled();
  const auto done = from_object<ExecuteCommand::Result>(result.object());
  if (done.status == CommandStatus::success) {
    return;
  }
  // A program names the cause of its failure last.
  constexpr std::size_t most_bytes = 2000;
  const std::string& said = done.err.empty() ? done.out : done.err;
  std::size_t start = said.size() - std::min(said.size(), most_bytes);
  while (start < said.size() && (static_cast<unsigned char>(said[start]) & 0xC0U) == 0x80) {
    ++start;  // to the first byte of a character
  }
  // Clients take `unavailable` for a busy server, and would try again to no purpose.
  throw Error{Code::conflict,
              "the environment was not created; fix " + in_quotes(found->first) +
                  " in the server's [server.start_commands], which " +
                  (done.status == CommandStatus::timeout
                       ? "did not end in time (put a service in the background)"
                       : "failed with the exit code " + std::to_string(done.exit_code)) +
                  (said.empty() ? " and printed nothing" : ": " + said.substr(start))};
}

}  // namespace envhost::server
