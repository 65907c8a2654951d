// The network middleware: gives an environment a network of its own, whose only way out is through
// this layer's rules. docs/internals/backends.md explains the design.
#include <envhost/limits.hpp>
#include <envhost/operations/processes.hpp>
#include <filesystem>

#include "paths/replace_file.hpp"
#include "router.hpp"
#include "wire/step_connections.hpp"

namespace envhost::network {
namespace {

// The [network] table.
struct Settings {
  std::vector<std::string> allow;
  std::vector<std::string> deny;

  void fields(auto& field) {
    field.optional("allow", allow, "Names, wildcards, blocks, localhost:PORT or public.");
    field.optional("deny", deny, "The same; deny wins.");
  }
};

SetNetworkRules overridden(const SetNetworkRules& lists, const SetNetworkRules& change) {
  return {change.allow ? change.allow : lists.allow, change.deny ? change.deny : lists.deny,
          change.limit ? change.limit : lists.limit};
}

class Network final : public Middleware {
 public:
  using Settings = network::Settings;

  explicit Network(const Setup& setup) : Middleware{setup}, changes_{load_changes()} {
    const std::vector<Description> below = describe_next().operations;
    if (std::ranges::count(below, wire::RouteNetwork::about.name, &Description::name) == 0) {
      throw Error{Code::unsupported,
                  "this backend cannot enforce network rules; use docker, or local with confine = "
                  "true, or take \"network\" out of the pipeline"};
    }
    auto rules = rules_with(changes_);
    next(Call{}.nested(wire::RouteNetwork{rules->host_ports()}));
    router_ = std::make_unique<Router>([this](const Call& call) { return next(call); }, journal_,
                                       std::move(rules));
    offer<ListConnections>(
        [this](const auto& request, Call& call) { return journal_.list(request, call); });
    offer<SetNetworkRules>(
        [this](const auto& change, Call& call) { return set_rules(change, call); });
  }

  Result call(Call& call) override {
    const bool runs = call.operation == ExecuteCommand::about.name;
    std::optional<Journal::Step> step;
    if (runs || call.operation == StartProcess::about.name) {
      step.emplace(journal_, call.known_context().execution_id);
    }
    if (const json::value* attended =
            step ? call.arguments.object().if_contains("attended") : nullptr;
        attended != nullptr && *attended == true) {
      journal_.keep_quiet();
    }
    Result result = next(call);
    const std::string note = runs && step ? step->note()
                             : call.operation == ProcessOutput::about.name
                                 ? journal_.note_since(max_json_integer)
                                 : "";
    if (!note.empty()) {
      add_note(result, note);
    }
    if (step && call.context.object().contains(wire::StepConnections::key)) {
      if (wire::StepConnections made{step->connections()}; !made.connections.empty()) {
        result.edit()[wire::StepConnections::key] = to_object(made);
      }
    }
    return result;
  }

  void close(Closing /*how*/) override {
    const bool was_public = router_->rules()->allows_public();
    if (!setup().lasting && !router_->finish_sending()) {
      setup().log(LogLevel::warning,
                  "a connection was still sending after 30 s, and has been reset");
    }
    router_.reset();
    std::string list;
    for (const std::string& rule : journal_.sufficient_rules()) {
      list.append(list.empty() ? "" : ", ").append('"' + rule + '"');
    }
    if (was_public && !list.empty() && !journal_.is_quiet()) {
      setup().log(setup().lasting ? LogLevel::info : LogLevel::warning,
                  "in place of \"public\", this would have sufficed: allow = [" + list + ']');
    }
  }

 private:
  void declare_traits(Traits& traits) const override { traits.descriptors += 2; }

  [[nodiscard]] std::shared_ptr<const RuleSet> rules_with(const SetNetworkRules& changes) const {
    auto settings = from_object<Settings>(setup().settings);
    return std::make_shared<RuleSet>(
        overridden({settings.allow, settings.deny, NetworkLimit{}}, changes));
  }

  // A served environment keeps its changed rules, or a restart would widen them.
  [[nodiscard]] std::string changes_file() const { return setup().state_dir + "/rules.json"; }

  [[nodiscard]] SetNetworkRules load_changes() const {
    if (!setup().lasting || !std::filesystem::exists(changes_file())) {
      return {};
    }
    const Fd file = Fd::checked(::open(changes_file().c_str(), O_RDONLY | O_CLOEXEC),
                                "cannot read the network's rules");
    return from_object<SetNetworkRules>(parse_object(read_all(file.get(), 16 * limits::mib)));
  }

  void save_changes(SetNetworkRules changes) const {
    std::filesystem::create_directories(setup().state_dir);
    replace_file(changes_file(), to_text(to_object(changes)));
  }

  SetNetworkRules set_rules(const SetNetworkRules& change, const Call& call) {
    const std::lock_guard lock{mutex_};
    if (change.allow || change.deny || change.limit) {
      if (call.known_context().last_call && !setup().lasting) {
        throw Error{
            Code::unsupported,
            "the rules would end together with this one call; change [network] in the settings"};
      }
      SetNetworkRules changes = overridden(changes_, change);
      auto rules = rules_with(changes);
      next(call.nested(wire::RouteNetwork{rules->host_ports()}));
      if (setup().lasting) {
        save_changes(changes);
      }
      changes_ = std::move(changes);
      router_->set_rules(std::move(rules));
    }
    return router_->rules()->lists();
  }

  std::mutex mutex_;
  SetNetworkRules changes_;  // what set_network_rules has put in place of the settings
  Journal journal_{setup()};
  std::unique_ptr<Router> router_;
};

}  // namespace
}  // namespace envhost::network

ENVHOST_PLUGIN(envhost::network::Network, "network", ENVHOST_VERSION,
               "Gives an environment its own network, and lets out only what its rules allow.")
