#include "container/own_container.hpp"

#include <envhost/stable_hash.hpp>

#include "container/ownership.hpp"
#include "container/workspace_copy.hpp"
#include "text/random_id.hpp"

namespace envhost::docker {
namespace {

constexpr int stop_grace_seconds = 2;

std::string name_for(const Setup& setup, const Settings& settings) {
  if (settings.container_name) {
    return *settings.container_name;
  }
  if (setup.lasting) {
    return "envhost-" + setup.environment_id;
  }
  // A kept container gets a stable name, so that the session's next run finds it.
  return "envhost-" + (settings.auto_remove ? random_id()
                                            : stable_hash(setup.workspace + '\n' + setup.session +
                                                          '\n' + settings.image.value_or("")));
}

Ports added_ports_of(const Container& container) {
  Ports ports;
  if (const json::value listed = parse_or_null(container.label(label::added_ports));
      listed.is_array()) {
    from_json(listed, ports, "ports");
  }
  return ports;
}

}  // namespace

OwnContainer::OwnContainer(const BackendContext& context)
    : context_{context},
      spec_{context},
      name_{name_for(context.setup, context.settings)},
      launcher_{context, spec_, name_} {}

// Throws if the name is taken by a container that is not envhost's.
std::optional<Container> OwnContainer::find(const Call& call) {
  std::optional<Container> container = launcher_.look_up(call);
  if (!container || string_at(container->details, {"Name"}) != '/' + name_) {
    return {};  // the engine matched the name as a prefix of some id
  }
  if (container->label(label::name) != name_) {
    throw Error{Code::already_exists, "the container " + in_quotes(name_) + " exists and was not " +
                                          "made by envhost; choose another container_name"};
  }
  for (const PublishedPort& port : added_ports_of(*container)) {
    add_port(port);
  }
  return container;
}

GuestLocation OwnContainer::bring_up(const Call& call) {
  std::optional<Container> container = find(call);
  if (container && link::is_dead(container->label(label::owner)) && may_end(*container)) {
    remove(*std::exchange(container, std::nullopt), call);
  }
  if (!container) {
    return make(call);
  }
  if (container->label(label::spec) != spec_.fingerprint()) {
    const char* fix = may_end(*container)
                          ? R"(remove it with `envhost call stop_environment '{"remove": true}'`)"
                          : "set another container_name";
    throw Error{Code::already_exists,
                "the container " + in_quotes(name_) +
                    " was made with other settings or for another workspace; " + fix};
  }
  is_borrowed_ = !may_end(*container);
  if (!is_borrowed_ && !container->is_running() &&
      added_ports_of(*container).size() != added_ports_.size()) {
    return remake(*container, call);
  }
  if (const auto path = container->is_running() ? std::nullopt : broken_guard(*container)) {
    const std::string cause = "the container " + in_quotes(name_) + " cannot start again, since " +
                              in_quotes(*path) + " has gone or become a link";
    if (is_borrowed_) {
      throw Error{Code::unavailable, cause + "; set another container_name"};
    }
    context_.setup.log(LogLevel::warning, cause + "; making a new one");
    return remake(*container, call);
  }
  warn_of_other_guards(*container);
  std::optional<GuestLocation> location = launcher_.resume(*container, call);
  return location ? std::move(*location) : remake(*container, call);
}

// Mounts cannot be changed, and a new container would lose the processes and files of this one.
void OwnContainer::warn_of_other_guards(const Container& container) {
  if (std::exchange(guards_checked_, container.id()) == container.id() ||
      spec_.copies_workspace()) {
    return;
  }
  const std::string location = "the container " + in_quotes(name_);
  const std::string remedy = R"(replace it: `envhost call stop_environment '{"remove": true}'`)";
  warn_of_missing(context_.setup,
                  guards_for(context_.setup, mounts_of(container), protected_files(context_)),
                  location, remedy);
  if (const std::string had = container.label(label::guards);
      !context_.settings.protect_files && !had.empty() && had != guards_label(spec_.guards())) {
    context_.setup.log(
        LogLevel::warning,
        location + " still protects files; for protect_files = false to hold, " + remedy);
  }
}

GuestLocation OwnContainer::make(const Call& call) {
  is_borrowed_ = false;
  return launcher_.make(added_ports_, call);
}

GuestLocation OwnContainer::remake(const Container& container, const Call& call) {
  remove(container, call);
  return make(call);
}

// A container may not be ended if it belongs to another workspace or to another living host, or if
// it is meant to outlive its host while this environment is not.
bool OwnContainer::may_end(const Container& container) const {
  const std::string owner = container.label(label::owner);
  return container.label(label::workspace) == context_.setup.workspace &&
         (owner.empty() ? context_.outlives_host()
                        : owner == link::this_owner() || link::is_dead(owner));
}

void OwnContainer::take_down(const Call& call, bool remove_it) {
  if (const std::optional<Container> container = find(call); container && may_end(*container)) {
    if (remove_it) {
      remove(*container, call);
    } else {
      stop_container(context_.engine, container->id(), stop_grace_seconds);
    }
  }
}

bool OwnContainer::freeze(const Call& call) {
  const std::optional<Container> container = find(call);
  if (!container || !may_end(*container)) {
    return false;
  }
  if (container->is_running() && !container->is_paused()) {
    context_.engine.send({"POST", "/containers/" + container->id() + "/pause"})
        .check("pause the container");
  }
  return true;
}

void OwnContainer::discard() {
  try {
    if (const std::optional<Container> container = find({}); container && may_end(*container)) {
      remove_container(context_.engine, container->id());
    }
  } catch (const Error&) {
    // A configured name may belong to another environment by the time of a deferred removal.
    if (!context_.settings.container_name && launcher_.has_requested_create()) {
      defer_removal(context_, name_);
    }
    throw;
  }
}

void OwnContainer::remove(const Container& container, const Call& call) {
  if (const std::string folder = container.label(label::copy); !folder.empty()) {
    try {
      // Stop the container first, so that nothing writes during the copy.
      stop_container(context_.engine, container.id(), stop_grace_seconds);
      copy_workspace_back(context_, container.id(), folder, call);
    } catch (const Error& error) {
      throw Error{error.code(), "the container " + in_quotes(name_) +
                                    " was kept, as its workspace " +
                                    "could not be copied back: " + error.what()};
    }
  }
  remove_container(context_.engine, container.id());
}

void OwnContainer::add_port(const PublishedPort& port) {
  if (std::ranges::count(spec_.ports(), port) + std::ranges::count(added_ports_, port) == 0) {
    added_ports_.push_back(port);
  }
}

}  // namespace envhost::docker
