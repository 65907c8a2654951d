// The policy middleware: refuses operations, paths and commands by rule.
#include <envhost/operations/processes.hpp>
#include <envhost/plugin.hpp>

#include "command_rules.hpp"
#include "operation_rules.hpp"
#include "path_rules.hpp"
#include "settings.hpp"
#include "wire/own_call.hpp"

namespace envhost::policy {
namespace {

class Policy final : public Middleware {
 public:
  using Settings = policy::Settings;

  explicit Policy(const Setup& given) : Middleware{given} {
    if (settings_.deny_operations.empty() && settings_.deny_paths.empty()) {
      return;
    }
    const Describe::Result below = describe_next();
    operations_ = denied_operations(settings_.deny_operations, below.operations);
    if (!settings_.deny_paths.empty()) {
      if (!below.traits.value_or(Traits{}).enforces_denied_paths) {
        throw Error{Code::unsupported,
                    "deny_paths cannot be enforced over this backend; with \"remote\", put "
                    "\"policy\" in the server's pipeline"};
      }
      paths_.emplace(settings_.deny_paths, given.workspace);
    }
  }

  Result call(Call& call) override {
    if (const auto denied = operations_.find(call.operation);
        denied != operations_.end() && !call.context.object().contains(wire::own_call_key)) {
      throw Error{Code::permission_denied, denied->first + " is denied by the rule " +
                                               in_quotes(denied->second) +
                                               " of [policy] deny_operations"};
    }
    if (settings_.read_only && call.mutates()) {
      throw Error{
          Code::permission_denied,
          std::string{call.operation} + " could change files, and [policy] read_only is set"};
    }
    if (!commands_.is_empty() && (call.operation == ExecuteCommand::about.name ||
                                  call.operation == StartProcess::about.name)) {
      check_command(from_object<CommandLine>(call.arguments.object()));
    }
    if (paths_) {
      paths_->add_to(call);
    }
    return next(call);
  }

 private:
  void amend(Description& inherited) const override {
    if (operations_.contains(inherited.name) || (settings_.read_only && inherited.mutates())) {
      inherited.summary += " This environment's policy refuses it.";
    }
  }

  void declare_traits(Traits& traits) const override {
    traits.adds_denied_paths = traits.adds_denied_paths || paths_.has_value();
  }

  void check_command(const CommandLine& line) const {
    if (line.command) {
      commands_.check_text(*line.command);
    }
    if (line.argv) {
      commands_.check_argv(*line.argv);
    }
  }

  Settings settings_ = from_object<Settings>(setup().settings);
  CommandRules commands_{settings_.deny_commands, settings_.allow_commands};
  DeniedOperations operations_;
  std::optional<PathRules> paths_;
};

}  // namespace
}  // namespace envhost::policy

ENVHOST_PLUGIN(envhost::policy::Policy, "policy", ENVHOST_VERSION,
               "Refuses operations, paths and commands by rule.")
