#include "host/cli/served_pipeline.hpp"

#include <envhost/variable.hpp>

#include "host/core/folders.hpp"
#include "host/core/loader.hpp"
#include "host/core/secrets.hpp"
#include "http/loopback.hpp"

namespace envhost::host::cli {
namespace {

void refuse_local_options(const Globals& globals, const std::string& remedy) {
  for (const auto& [option, is_given] :
       {std::pair{"--workspace", globals.choice.workspace.has_value()},
        {"--pipeline", globals.choice.name.has_value()},
        {"--session", globals.is_session_given}}) {
    if (is_given) {
      throw Error{Code::invalid_argument, std::string{option} +
                                              " does not apply to a served environment, which has "
                                              "its own; drop it, or " +
                                              remedy};
    }
  }
}

}  // namespace

void settle_server(Globals& globals, std::string_view command) {
  // The variables may well be set in the shell that starts the server.
  if (command == "serve") {
    if (globals.server || globals.environment) {
      throw Error{Code::invalid_argument,
                  "--server and --environment are for a server's clients; serve takes --listen"};
    }
    return;
  }
  const char* remedy = globals.server ? "drop --server" : "unset ENVHOST_SERVER";
  const std::string chooser = globals.environment ? "--environment" : "ENVHOST_ENVIRONMENT";
  if (!globals.server) {
    globals.server = variable("ENVHOST_SERVER");
  }
  if (!globals.environment) {
    globals.environment = variable("ENVHOST_ENVIRONMENT");
  }
  // Otherwise a command that was meant for that environment would run here.
  if (globals.environment && !globals.server) {
    throw Error{Code::invalid_argument,
                chooser + " needs a server; give --server URL or set ENVHOST_SERVER"};
  }
  if (globals.server) {
    refuse_local_options(globals, remedy);
    globals.environment = globals.environment.value_or("default");
  }
}

Pipeline served_pipeline(const Globals& globals) {
  const std::string url = globals.server.value_or("");
  json::object settings{{"url", url}, {"environment", globals.environment.value_or("")}};
  // This machine's token is a key to this machine, so it is sent to no other.
  if (!variable("ENVHOST_TOKEN") && http_client::is_loopback(url)) {
    if (const auto token = find_token(globals.choice)) {
      settings["token"] = token->secret;
    }
  }
  const std::filesystem::path file = find_plugin("remote", plugin_folders(globals.choice));
  return {.stages = {{.plugin = &load_plugin(file), .file = file, .settings = std::move(settings)}},
          .installation = with_defaults(globals.choice.installation),
          .secret_variables = find_secret_variables({}, {})};
}

}  // namespace envhost::host::cli
