// envhost-server: the program that `envhost serve` turns into. It puts a server together from its
// parts.
#include <malloc.h>

#include "host/cli/console.hpp"
#include "host/cli/helper_programs.hpp"
#include "host/cli/program.hpp"
#include "host/core/folders.hpp"
#include "host/core/log.hpp"
#include "paths/real_path.hpp"
#include "server/api/api.hpp"
#include "server/e2b_api/api.hpp"
#include "server/fleet/private_server.hpp"
#include "server/fleet/token.hpp"
#include "server/http/guard.hpp"
#include "server/http/listener.hpp"

namespace envhost::host::cli {
namespace {

using namespace http;  // NOLINT(google-build-using-namespace)

// Otherwise one large body, or one burst of threads, would keep its memory for good.
void return_memory_soon() {
  ::mallopt(M_ARENA_MAX, 8);
  ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

void log_what_is_served(const service::Catalogue& catalogue, const service::ServerFolder& folder) {
  for (const auto& [name, offer] : catalogue.all()) {
    json::array chain;
    for (const Stage& stage : offer.pipeline.stages) {
      chain.emplace_back(stage.plugin->name);
    }
    log(LogLevel::info, "serving a pipeline", {{"pipeline", name}, {"chain", chain}});
    if (!offer.traits.isolated) {
      log(LogLevel::warning,
          "the commands of the pipeline " + in_quotes(name) +
              " are not confined: they can reach other environments, the token and all else that " +
              "this user can. Commands are kept apart only in containers or with [local] confine = "
              "true, or by a backend that declares itself isolated",
          {{"pipeline", name}});
    }
    if (!offer.traits.own_files && offer.pipeline.binding == Binding::none) {
      log(LogLevel::warning,
          "the backend of the pipeline " + in_quotes(name) +
              " does not declare ownFiles, so it is taken to have one set of files, and no fork "
              "can be made on it",
          {{"pipeline", name}});
    }
  }
  const service::Offer& offer = catalogue.at(service::default_name);
  const Pipeline& usual = offer.pipeline;
  if (!offer.traits.isolated && usual.workspace_is_folder &&
      lies_in(real_path(folder.path()).native(), real_path(usual.workspace).native())) {
    log(LogLevel::warning, "the default environment's workspace " + in_quotes(usual.workspace) +
                               " holds the server's state, and so all other environments' files; " +
                               "choose another with --workspace");
  }
}

// This program lies in the library folder, unlike the one that started it.
PipelineChoice choice_of(const Globals& globals) {
  PipelineChoice choice = globals.choice;
  choice.installation.library_dir = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return choice;
}

class Check final : public Command {
  [[nodiscard]] Usage usage() const override {
    return {.name = "check", .summary = "Validate the server's part of the settings"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    service::check_server_settings(choice_of(invocation.globals()));
    return 0;
  }
};

class Serve final : public ServeCommand {
  // Serves until SIGTERM or SIGINT, and then drains.
  int run(Invocation& invocation, const Words& words) override;

  void announce(const std::string& url, const std::string& token, bool as_json) const {
    if (is_private_) {
      print(to_text(json::object{{"url", url}, {"token", token}}) + '\n');
    } else {
      print((as_json ? to_text(json::object{{"url", url}}) : url) + '\n');
    }
  }
};

int Serve::run(Invocation& invocation, const Words& /*words*/) {
  const Globals& globals = invocation.globals();
  const PipelineChoice choice = choice_of(globals);
  return_memory_soon();
  service::Settings settings = service::load_settings(choice);
  if (is_private_) {
    service::make_private(settings);
  }
  settings.listen = listen_.value_or(settings.listen);
  const std::filesystem::path state_dir = with_defaults(choice.installation).state_dir;
  const service::ServerFolder folder =
      is_private_ ? service::claim_private_folder(state_dir) : service::ServerFolder{state_dir};
  const Token token = is_private_ ? service::made_up_token("standard output")
                                  : service::obtain_token(choice, state_dir);
  const StructuredLog structured;
  const service::Catalogue catalogue{choice};
  for (const auto& [name, offer] : catalogue.all()) {
    hide_secret_variables(offer.pipeline, token.secret);
  }
  Listener listener{settings};
  service::DescriptorBudget budget{settings};
  Admission admission{settings, budget};
  announce(listener.url(), token.secret, globals.json);

  log(LogLevel::info, "listening", {{"url", listener.url()}, {"tokenIn", token.origin}});
  if (!listener.is_on_loopback() && !settings.tls) {
    log(LogLevel::warning,
        "listening beyond loopback without TLS, so the token travels in the clear; set [server] "
        "tls, or put a TLS proxy in front");
  }
  if (!is_private_) {
    log_what_is_served(catalogue, folder);
  }

  service::Fleet fleet{settings, catalogue, folder, budget, globals.session};
  std::optional<service::PrivateRun> private_run;
  if (is_private_) {
    private_run.emplace(fleet);
  }
  Idempotency idempotency{folder.path() / "requests"};
  Surroundings around{settings, admission};
  const Api api{{fleet, idempotency, around}, token.secret};
  e2b::Api e2b_api{fleet, idempotency, settings, token.secret};
  const Handler handler = [&](Exchange& exchange) {
    const RequestHead& head = exchange.head();
    if (head.path() == "/healthz") {
      if (head.method != "GET" && head.method != "HEAD") {
        throw Refusal{
            405, Code::unsupported, "this route takes only GET", {{"Allow", "GET, HEAD"}}};
      }
      exchange.send(json_response(200, json::object{{"status", "ok"}}));
      return;
    }
    check_host_and_origin(head, settings);
    e2b::Api::is_meant_by(head) ? e2b_api.answer(exchange) : api.answer(exchange);
  };
  Crowd crowd{around, handler, fleet.metrics()};
  listener.run(crowd);
  return 0;
}

}  // namespace
}  // namespace envhost::host::cli

int main(int argc, char** argv) {
  using namespace envhost::host::cli;  // NOLINT(google-build-using-namespace)
  Commands commands;
  add<Serve, Check>(commands);
  return run(commands, argc, argv);
}
