#include "frontends/cli/serve.hpp"

#include <malloc.h>

#include <envhost/real_path.hpp>

#include "core/folders.hpp"
#include "core/log.hpp"
#include "frontends/e2b/api.hpp"
#include "frontends/http/api/api.hpp"
#include "frontends/http/guard.hpp"
#include "frontends/http/transport/listener.hpp"
#include "service/private_server.hpp"
#include "service/token.hpp"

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
    if (offer.pipeline.runs_unconfined()) {
      log(LogLevel::warning,
          "the commands of the pipeline " + in_quotes(name) +
              " are not confined: they can reach other environments, the token and all else that " +
              "this user can. Commands are kept apart only in containers or with [local] confine = "
              "true",
          {{"pipeline", name}});
    }
  }
  const Pipeline& usual = catalogue.at(service::default_name).pipeline;
  if (usual.runs_unconfined() &&
      lies_in(real_path(folder.path()).native(), real_path(usual.workspace).native())) {
    log(LogLevel::warning, "the default environment's workspace " + in_quotes(usual.workspace) +
                               " holds the server's state, and so all other environments' files; " +
                               "choose another with --workspace");
  }
}

}  // namespace

void serve(const ServeOptions& options) {
  return_memory_soon();
  service::Settings settings = service::load_settings(options.choice);
  if (options.is_private) {
    service::make_private(settings);
  }
  settings.listen = options.listen.value_or(settings.listen);
  const std::filesystem::path state_dir = with_defaults(options.choice.installation).state_dir;
  const service::ServerFolder folder = options.is_private ? service::claim_private_folder(state_dir)
                                                          : service::ServerFolder{state_dir};
  const service::Token token = options.is_private ? service::made_up_token("standard output")
                                                  : service::obtain_token(settings, state_dir);
  const StructuredLog structured;
  const service::Catalogue catalogue{options.choice};
  service::unset_variables_holding(token.secret);
  unset_secret_variables(catalogue.at(service::default_name).pipeline);
  Listener listener{settings};
  Admission admission{settings};
  options.on_ready(listener.url(), token.secret);

  log(LogLevel::info, "listening", {{"url", listener.url()}, {"tokenIn", token.origin}});
  if (!listener.is_on_loopback() && !settings.tls) {
    log(LogLevel::warning,
        "listening beyond loopback without TLS, so the token travels in the clear; set [server] "
        "tls, or put a TLS proxy in front");
  }
  if (!options.is_private) {
    log_what_is_served(catalogue, folder);
  }

  service::Fleet fleet{settings, catalogue, folder, options.session};
  std::optional<service::PrivateRun> private_run;
  if (options.is_private) {
    private_run.emplace(fleet);
  }
  Idempotency idempotency{folder.path() / "requests"};
  Surroundings around{settings, admission, [&fleet] { return fleet.descriptors(); }};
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
}

}  // namespace envhost::host::cli
