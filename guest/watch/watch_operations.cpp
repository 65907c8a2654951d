#include "guest/machine.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {

StartWatch::Result answer(const StartWatch& request, Scope& scope) {
  OpenFolder top = scope.workspace().find_directory(request.path);
  WatchedFolder watched{.fd = std::move(top.fd)};
  if (scope.denied) {
    watched.hides = [denied = scope.denied, folder = top.path](const std::string& path,
                                                               bool is_folder) {
      return denied->rule_for(join_path(folder, path), is_folder) != nullptr;
    };
  }
  return {scope.session.machine.watches.start(std::move(watched), request.recursive, scope.user,
                                              scope.call)};
}

WatchEvents::Result answer(const WatchEvents& request, Scope& scope) {
  return scope.session.machine.watches.take_events(request.watch_id, after_ms(request.wait_ms),
                                                   scope.call);
}

StopWatch::Result answer(const StopWatch& request, Scope& scope) {
  scope.session.machine.watches.stop(request.watch_id);
  return {};
}

}  // namespace envhost::guest
