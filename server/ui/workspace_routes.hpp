// What the page of `envhost ui` talks to: a workspace and its forks, under the routes that a server
// has for its environments. They reach the history alone, and run no command.
#pragma once

#include "host/cli/fork_folder.hpp"
#include "server/http/page_sessions.hpp"
#include "server/http/router.hpp"

namespace envhost::server::ui {

// Safe from many threads.
class WorkspaceRoutes {
 public:
  // Opens the workspace that `envhost log` would show.
  WorkspaceRoutes(host::cli::Globals globals, const http::PageSessions& sessions);

  void answer(http::Exchange& exchange);

 private:
  void list(http::Exchange& exchange);
  void merge(http::Exchange& exchange);
  void call(http::Exchange& exchange);
  [[nodiscard]] host::cli::ForkFolder fork_with_id(std::string_view id) const;

  const http::PageSessions& sessions_;
  host::cli::Invocation workspace_;
  std::optional<host::PipelineChoice> fork_source_;  // empty if this pipeline can have no forks
  http::Router<void (WorkspaceRoutes::*)(http::Exchange&)> router_;
};

// A fork's id in those routes.
inline std::string id_of_fork(const std::string& name) { return "fork-" + name; }

}  // namespace envhost::server::ui
