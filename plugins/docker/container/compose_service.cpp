#include "container/compose_service.hpp"

#include "container/compose_command.hpp"
#include "container/compose_guards.hpp"
#include "container/service_place.hpp"

namespace envhost::docker {

namespace fs = std::filesystem;

ComposeService::ComposeService(const Surroundings& around, ComposeSettings compose)
    : around_{around},
      compose_{std::move(compose)},
      project_{around, compose_},
      started_{StartedServices::load(around.setup)} {}

Place ComposeService::bring_up(const Call& call) {
  const auto current = [&](const json::array& project) {
    const std::optional<std::string> id = project_.service_container(project);
    return id ? inspect(around_.engine, *id, call.cancel_fd) : std::nullopt;
  };
  json::array before = project_.containers(call);
  std::optional<Container> container = current(before);
  // Only a container that envhost had made has guards.
  if (const auto path =
          container && !container->is_running() ? broken_guard(*container) : std::nullopt) {
    around_.setup.log(LogLevel::warning, "making the service's container anew, since " +
                                             in_quotes(*path) + " has gone or become a link");
    remove_service(before);
    before = project_.containers(call);
  }
  if (!container || !container->is_running()) {
    start_service(before, call);
    container = current(project_.containers(call));
  }
  if (!container) {
    throw Error{Code::not_found, "Compose started no container for the service " +
                                     in_quotes(compose_.service) + " here; set compose.project"};
  }
  if (!container->is_running()) {
    throw Error{Code::unavailable,
                "the service " + in_quotes(compose_.service) +
                    " needs a command that keeps running: " +
                    explain_end(around_.engine, container->id()).value_or("it keeps restarting")};
  }
  if (std::exchange(guards_checked_, container->id()) != container->id()) {
    warn_of_missing(around_.setup, missing_guards(around_, *container, project_.root()),
                    "the service " + in_quotes(compose_.service),
                    "remove its container (`docker compose rm --stop " + compose_.service +
                        "`) and let envhost bring it up");
  }
  return place_in_service(around_, std::move(*container), project_.root(), call);
}

void ComposeService::remove_service(const json::array& project) {
  for (const json::value& summary : project) {
    if (compose_label(summary, "service") == compose_.service) {
      remove_container(around_.engine, string_at(summary, {"Id"}));
    }
  }
}

// For a service with no container. One that is made but never started tells which files Compose
// reads and what the service mounts, in every version of Compose. Empty if that one will do.
std::vector<std::string> ComposeService::files_with_guards(const Call& call) {
  run_compose(around_.engine.endpoint(), compose_, project_.root(),
              {"up", "--no-start", "--no-recreate", "--", compose_.service}, call.cancel_fd);
  const json::array project = project_.containers({});
  const std::optional<std::string> id = project_.service_container(project);
  const std::optional<Container> draft = id ? inspect(around_.engine, *id) : std::nullopt;
  if (!draft || draft->is_running()) {
    return {};
  }
  const std::vector<Mount> guards = missing_guards(around_, *draft, project_.root());
  std::vector<std::string> files = compose_files_of(*draft, project_.root());
  const auto exists = [](const std::string& file) { return fs::exists(file); };
  if (guards.empty() || files.empty() || !std::ranges::all_of(files, exists)) {
    return {};
  }
  files.push_back(write_override(around_.setup, *draft, guards));
  remove_service(project);
  return files;
}

void ComposeService::start_service(const json::array& before, const Call& call) {
  call.report({"Starting the Compose service " + compose_.service});
  std::exception_ptr failure;
  try {
    const bool makes_it =
        !project_.service_container(before) && around_.engine.endpoint().is_local();
    run_compose(around_.engine.endpoint(), compose_, project_.root(),
                {"up", "-d", "--no-recreate", "--", compose_.service}, call.cancel_fd,
                makes_it ? files_with_guards(call) : std::vector<std::string>{});
  } catch (const Error&) {
    failure = std::current_exception();  // it may have started some, which must not be left behind
  }
  for (const json::value& summary : project_.containers({})) {
    const std::string id = string_at(summary, {"Id"});
    const auto old = std::ranges::find(
        before, id, [](const json::value& one) { return string_at(one, {"Id"}); });
    if (old == before.end() || (!is_running(*old) && is_running(summary))) {
      started_.services.try_emplace(compose_label(summary, "service"), old == before.end());
    }
  }
  // Even a failed `up` can have made the project's network.
  started_.made_project =
      started_.made_project ||
      (before.empty() && (!started_.services.empty() || project_.has_network()));
  started_.save(around_.setup);
  if (failure) {
    std::rethrow_exception(failure);
  }
}

bool ComposeService::may_hold_old_guest() const {
  const auto is_this_service = [this](const json::value& summary) {
    return compose_label(summary, "service") == compose_.service && is_running(summary);
  };
  return !started_.services.contains(compose_.service) &&
         std::ranges::any_of(project_.containers({}), is_this_service);
}

void ComposeService::take_down(const Call& call, bool remove) {
  const json::array project = started_.services.empty() ? json::array{} : project_.containers(call);
  const bool all_ours = std::ranges::all_of(project, [this](const json::value& summary) {
    return started_.services.contains(compose_label(summary, "service"));
  });
  // Compose stops them in order, each with its own grace period.
  if (!started_.services.empty() && all_ours) {
    run_compose(around_.engine.endpoint(), compose_, project_.root(), {"stop"}, call.cancel_fd);
  }
  for (const json::value& summary : project) {
    if (const auto ours = started_.services.find(compose_label(summary, "service"));
        ours != started_.services.end()) {
      stop_container(around_.engine, string_at(summary, {"Id"}), std::nullopt);
      if (remove && ours->second) {
        remove_container(around_.engine, string_at(summary, {"Id"}));
      }
    }
  }
  // For its networks. It cannot be told to remove anonymous volumes and keep the named ones.
  if (remove && started_.made_project && all_ours) {
    run_compose(around_.engine.endpoint(), compose_, project_.root(), {"down"}, call.cancel_fd);
  }
  if (remove) {
    started_ = {};
    started_.save(around_.setup);
  }
}

}  // namespace envhost::docker
