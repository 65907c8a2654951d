// envhost-server: the program that `envhost serve` and `envhost ui` turn into. It assembles the
// server's parts.
#include <malloc.h>

#include <csignal>

#include "host/cli/console.hpp"
#include "host/cli/helper_programs.hpp"
#include "host/cli/program.hpp"
#include "host/core/folders.hpp"
#include "lib/trees/trees.hpp"
#include "paths/real_path.hpp"
#include "server/api/api.hpp"
#include "server/e2b_api/api.hpp"
#include "server/fleet/fleet.hpp"
#include "server/fleet/settings.hpp"
#include "server/http/guard.hpp"
#include "server/http/listener.hpp"
#include "server/ui/page.hpp"
#include "server/ui/ui_command.hpp"

namespace envhost::server {
namespace {

constexpr int max_private_servers = 4096;

void delete_all(Fleet& fleet) {
  for_each_in_parallel(fleet.all(), [&fleet](const Served& served) {
    try {
      fleet.remove(served);
    } catch (...) {
      log(LogLevel::warning, current_error().what(), {{"environment", served->id()}});
    }
  });
}

// Overrides the settings of a shared server that would clash or keep a private one alive.
void make_private(Settings& settings) {
  settings.listen = "127.0.0.1:0";
  settings.tls.reset();
  settings.drain_timeout = {};
  // One client needs fewer connections, which avoids a warning under a usual limit of open files.
  settings.max_connections = std::min(settings.max_connections, settings.max_calls);
}

// Claims the first of private-1, private-2 and so on that no other server holds.
ServerFolder claim_private_folder(const fs::path& state_dir) {
  for (int number = 1; number <= max_private_servers; ++number) {
    try {
      ServerFolder folder{state_dir, "private-" + std::to_string(number)};
      remove_tree(folder.path() / "requests");
      return folder;
    } catch (const Error& error) {
      if (error.code() != Code::busy) {
        throw;
      }
    }
  }
  throw Error{Code::busy, std::to_string(max_private_servers) +
                              " private servers are using the state folder " +
                              in_quotes(state_dir.native()) + "; end some"};
}

// Ties a private server to the program that started it: the end of standard input raises SIGTERM.
// The fleet is emptied at the end, and also at the start, in case a killed server left anything.
class PrivateRun {
 public:
  explicit PrivateRun(Fleet& fleet) : fleet_{fleet} {
    delete_all(fleet_);
    watcher_ = std::jthread{[this] { watch_input(); }};
  }

  PrivateRun(const PrivateRun&) = delete;
  PrivateRun& operator=(const PrivateRun&) = delete;
  ~PrivateRun() {
    ending_.raise();
    delete_all(fleet_);
  }

 private:
  // Unlike a parent-death signal, a pipe is not tied to the thread that started this process.
  void watch_input() const {
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {ending_.fd(), POLLIN, 0}}};
    std::array<char, 256> ignored{};
    while (!ending_.raised()) {
      if (::poll(watched.data(), watched.size(), -1) <= 0 || watched[0].revents == 0) {
        continue;
      }
      const ssize_t count = ::read(STDIN_FILENO, ignored.data(), ignored.size());
      if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) {
        ::kill(::getpid(), SIGTERM);
        return;
      }
    }
  }

  Fleet& fleet_;
  Flag ending_;
  std::jthread watcher_;
};

namespace cli = host::cli;
using namespace http;  // NOLINT(google-build-using-namespace)

// By default, malloc would keep the memory of one large body or one burst of threads for good.
void return_memory_soon() {
  ::mallopt(M_ARENA_MAX, 8);
  ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

void log_what_is_served(const Catalogue& catalogue, const ServerFolder& folder) {
  for (const auto& [name, entry] : catalogue.all()) {
    json::array chain;
    for (const host::Stage& stage : entry.pipeline.stages) {
      chain.emplace_back(stage.plugin->name);
    }
    log(LogLevel::info, "serving a pipeline", {{"pipeline", name}, {"chain", chain}});
    if (!entry.traits.isolated) {
      log(LogLevel::warning,
          "the commands of the pipeline " + in_quotes(name) +
              " are not confined: they can reach other environments, the token and all else that " +
              "this user can. Commands are kept apart only in containers or with [local] confine = "
              "true, or by a backend that declares itself isolated",
          {{"pipeline", name}});
    }
    if (!entry.traits.own_files && entry.pipeline.binding == Binding::none) {
      log(LogLevel::warning,
          "the backend of the pipeline " + in_quotes(name) +
              " does not declare ownFiles, so it is taken to have one set of files, and no fork "
              "can be made on it",
          {{"pipeline", name}});
    }
  }
  const CatalogueEntry& entry = catalogue.at(default_name);
  const host::Pipeline& usual = entry.pipeline;
  if (!entry.traits.isolated && usual.workspace_is_folder &&
      lies_in(real_path(folder.path()).native(), real_path(usual.workspace).native())) {
    log(LogLevel::warning, "the default environment's workspace " + in_quotes(usual.workspace) +
                               " holds the server's state, and so all other environments' files; " +
                               "choose another with --workspace");
  }
}

// A mistake in the new settings leaves the old ones in force.
void reload(Fleet& fleet, const PipelineChoice& choice, const json::object& server_table) {
  try {
    const bool has_new_table = to_object(load_settings(choice)) != server_table;
    auto catalogue = std::make_unique<const Catalogue>(choice);
    for (const auto& [name, entry] : catalogue->all()) {
      for (const auto& secret : entry.pipeline.secret_variables) {
        if (variable(secret.first.c_str())) {
          throw Error{Code::unsupported, "only a restart can keep the variable " + secret.first +
                                             " from commands, now that it holds a secret"};
        }
      }
    }
    log_what_is_served(*catalogue, fleet.folder());
    fleet.reload(std::move(catalogue));
    if (has_new_table) {
      log(LogLevel::warning, "the changes to [server] take a restart");
    }
    log(LogLevel::info, "reloaded the settings");
  } catch (...) {
    log(LogLevel::error, std::string{"kept the old settings: "} + current_error().what());
  }
}

// This program lies in the library folder, unlike the program that started it.
PipelineChoice choice_of(const cli::Globals& globals) {
  PipelineChoice choice = globals.choice;
  choice.installation.library_dir = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return choice;
}

class Check final : public cli::Command {
  [[nodiscard]] cli::Usage usage() const override {
    return {.name = "check", .summary = "Validate the server's part of the settings"};
  }

  int run(cli::Invocation& invocation, const cli::Words& /*words*/) override {
    const host::PipelineChoice choice = choice_of(invocation.globals());
    load_settings(choice);
    const Catalogue tried{choice};
    return 0;
  }
};

class Ui final : public cli::UiCommand {
  int run(cli::Invocation& invocation, const cli::Words& /*words*/) override {
    cli::Globals globals = invocation.globals();
    globals.choice = choice_of(globals);
    return ui::serve_workspace(globals, listen_,
                               [&](const std::string& link) { show_link(globals, link); });
  }
};

class Serve final : public cli::ServeCommand {
  // Serves until SIGTERM or SIGINT, and then drains.
  int run(cli::Invocation& invocation, const cli::Words& words) override;

  void announce(const std::string& url, const std::string& token, bool as_json) const {
    if (is_private_) {
      cli::print(to_text(json::object{{"url", url}, {"token", token}}) + '\n');
    } else {
      cli::print((as_json ? to_text(json::object{{"url", url}}) : url) + '\n');
    }
  }
};

int Serve::run(cli::Invocation& invocation, const cli::Words& /*words*/) {
  const cli::Globals& globals = invocation.globals();
  const PipelineChoice choice = choice_of(globals);
  return_memory_soon();
  Settings settings = load_settings(choice);
  const json::object as_read = to_object(settings);
  if (is_private_) {
    make_private(settings);
  }
  settings.listen = listen_.value_or(settings.listen);
  const std::filesystem::path state_dir = host::with_defaults(choice.installation).state_dir;
  const ServerFolder folder =
      is_private_ ? claim_private_folder(state_dir) : ServerFolder{state_dir};
  const host::Token token =
      is_private_ ? generate_token("standard output") : obtain_token(choice, state_dir);
  const host::StructuredLog structured;
  const Catalogue catalogue{choice};
  for (const auto& [name, entry] : catalogue.all()) {
    host::hide_secret_variables(entry.pipeline, token.secret);
  }
  Listener listener{settings};
  DescriptorBudget budget{settings};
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

  Fleet fleet{settings, catalogue, folder, budget, globals.session};
  std::optional<PrivateRun> private_run;
  if (is_private_) {
    private_run.emplace(fleet);
  }
  Idempotency idempotency{folder.path() / "requests"};
  ServerState shared{settings, admission};
  Tokens tokens{fleet, token.secret};
  // Anywhere else, the link could end up in a log.
  if (!is_private_ && ::isatty(STDERR_FILENO) != 0) {
    write_all(STDERR_FILENO, "envhost: the timeline page is at " +
                                 tokens.page_sessions().new_link(listener.url(), token.secret) +
                                 '\n');
  }
  const PortProxy ports{fleet, settings, tokens};
  const Api api{{fleet, idempotency, shared, ports, tokens}};
  e2b::Api e2b_api{fleet, idempotency, ports, settings, tokens};
  const Handler handler = [&](Exchange& exchange) {
    const RequestHead& head = exchange.head();
    if (ports.answer(exchange)) {
      return;
    }
    if (head.path() == "/healthz") {
      if (head.method != "GET" && head.method != "HEAD") {
        throw HttpError{
            405, Code::unsupported, "this route takes only GET", {{"Allow", "GET, HEAD"}}};
      }
      exchange.send(json_response(200, json::object{{"status", "ok"}}));
      return;
    }
    check_host_and_origin(head, settings);
    if (ui::answer_page(exchange, tokens.page_sessions())) {
      return;
    }
    e2b::Api::handles(head) ? e2b_api.answer(exchange) : api.answer(exchange);
  };
  ConnectionSet connections{shared, handler, fleet.metrics()};
  listener.run(connections, [&] { reload(fleet, choice, as_read); });
  return 0;
}

}  // namespace
}  // namespace envhost::server

int main(int argc, char** argv) {
  using namespace envhost::host::cli;  // NOLINT(google-build-using-namespace)
  Commands commands;
  add<envhost::server::Serve, envhost::server::Ui, envhost::server::Check>(commands);
  return run(commands, argc, argv);
}
