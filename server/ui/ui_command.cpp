#include "server/ui/ui_command.hpp"

#include <csignal>

#include "server/http/guard.hpp"
#include "server/http/listener.hpp"
#include "server/ui/page.hpp"
#include "server/ui/workspace_routes.hpp"

namespace envhost::server::ui {

int serve_workspace(host::cli::Globals globals, const std::optional<std::string>& listen,
                    const std::function<void(const std::string& link)>& announce) {
  const std::optional<std::string> fork = std::exchange(globals.fork, {});
  if (fork) {
    globals.choice = host::cli::with_fork_source(globals.choice);
    std::ignore = host::cli::ForkFolder{globals.choice, *fork}.base();
  }
  http::PageSessions sessions;
  WorkspaceRoutes routes{std::move(globals), sessions};

  Settings settings{.listen = listen.value_or("127.0.0.1:0"), .max_connections = 128};
  http::Listener listener{settings};
  if (!listener.is_on_loopback()) {
    throw Error{Code::invalid_argument,
                "the page has no TLS, so it listens on loopback alone; reach it through ssh -L"};
  }
  const DescriptorBudget budget{settings};
  http::Admission admission{settings, budget};
  http::ServerState shared{settings, admission};
  const http::Handler handler = [&](http::Exchange& exchange) {
    http::check_host_and_origin(exchange.head(), settings);
    if (exchange.head().path() == "/") {
      exchange.send({.status = 307, .headers = {{"Location", "ui/"}}});
    } else if (!answer_page(exchange, sessions)) {
      routes.answer(exchange);
    }
  };
  Metrics metrics;
  http::ConnectionSet connections{shared, handler, metrics};
  announce(sessions.new_link(listener.url(), "") + (fork ? "&env=" + id_of_fork(*fork) : ""));
  listener.run(connections, [] { ::kill(::getpid(), SIGTERM); });
  return 0;
}

}  // namespace envhost::server::ui
