#include "server/ui/workspace_routes.hpp"

#include <envhost/operations/timeline.hpp>

#include "host/core/local_history.hpp"
#include "server/api/api.hpp"

namespace envhost::server::ui {
namespace {

using host::cli::ForkFolder;
using host::cli::Invocation;

constexpr std::array page_operations{
    ReadTimeline::about.name, CapturePresent::about.name,    DiffCheckpoint::about.name,
    CompareFile::about.name,  RestoreCheckpoint::about.name, Undo::about.name,
    Redo::about.name};

}  // namespace

WorkspaceRoutes::WorkspaceRoutes(host::cli::Globals globals, const http::PageSessions& sessions)
    : sessions_{sessions}, workspace_{std::move(globals)} {
  workspace_.find_workspace_above();
  workspace_.require_checkpoints();
  // A folder that is no project's is refused here, and not first in the browser.
  workspace_.environment().call({ReadTimeline::about.name, to_object(ReadTimeline{.limit = 1})});
  if (workspace_.pipeline().workspace_is_folder) {
    fork_source_ = workspace_.globals().choice;
    fork_source_->workspace = fs::canonical(workspace_.pipeline().workspace);
  }
  router_.add("GET", "/v1/environments", &WorkspaceRoutes::list);
  router_.add("POST", "/v1/environments/default/merge", &WorkspaceRoutes::merge);
  router_.add("POST", "/v1/environments/*/*", &WorkspaceRoutes::call);
}

void WorkspaceRoutes::answer(http::Exchange& exchange) {
  if (!sessions_.token_behind(http::bearer_in(exchange.head().header("authorization")))) {
    throw http::HttpError{401,
                          Code::permission_denied,
                          "open the link that `envhost ui` printed",
                          {{"WWW-Authenticate", "Bearer"}}};
  }
  const auto* route = router_.find(exchange.head());
  if (route == nullptr) {
    throw Error{Code::not_found, "there is no route " + in_quotes(exchange.head().path())};
  }
  (this->**route)(exchange);
}

ForkFolder WorkspaceRoutes::fork_with_id(std::string_view id) const {
  if (!fork_source_ || !id.starts_with(id_of_fork(""))) {
    throw no_such_environment(id);
  }
  return {*fork_source_, std::string{id.substr(id_of_fork("").size())}};
}

void WorkspaceRoutes::list(http::Exchange& exchange) {
  const std::string& workspace = workspace_.pipeline().workspace;
  json::array all;
  all.push_back(
      json::object{{"id", default_name}, {"name", fs::path{workspace}.filename().native()}});
  for (const ForkFolder& fork :
       fork_source_ ? ForkFolder::all_of(*fork_source_) : std::vector<ForkFolder>{}) {
    all.push_back(json::object{
        {"id", id_of_fork(fork.name())}, {"name", fork.name()}, {"forkedFrom", default_name}});
  }
  exchange.send(http::json_response(
      200, json::object{{"workspace", workspace}, {"environments", std::move(all)}}));
}

void WorkspaceRoutes::merge(http::Exchange& exchange) {
  const auto request = http::checked<http::MergeBody>(exchange.read_body());
  const ForkFolder fork = fork_with_id(request.from);
  const Fd lock = fork.lock(/*is_alone=*/false);
  Invocation source{workspace_.globals()};
  source.use_pipeline(host::guarded_local_history(fork_source_.value()));
  exchange.send(http::json_response(200, to_object(fork.merge_into(source, request))));
}

// A fork is open only during a call, so that it can be dropped while the page shows it.
void WorkspaceRoutes::call(http::Exchange& exchange) {
  const std::vector<std::string>& segments = exchange.head().segments;
  if (std::ranges::count(page_operations, segments[3]) == 0) {
    throw Error{Code::permission_denied, "the page of `envhost ui` reaches only the history"};
  }
  host::Request request{.operation = segments[3],
                        .arguments = http::object_in(exchange.read_body()),
                        .cancel_fd = exchange.cancel_fd()};
  std::optional<Invocation> fork;
  if (segments[2] != default_name) {
    // This is what --fork opens, so a policy holds here too.
    host::cli::Globals globals = workspace_.globals();
    globals.fork = fork_with_id(segments[2]).name();
    globals.choice = fork_source_.value();
    fork.emplace(std::move(globals));
  }
  const Result result = (fork ? *fork : workspace_).environment().call(std::move(request));
  exchange.send(http::json_response(200, result.object()));
}

}  // namespace envhost::server::ui
