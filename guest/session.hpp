// The settings that a stream's `configure` call chose for all later calls on that stream.
#pragma once

#include <envhost/limits.hpp>

#include "guest/accounts.hpp"
#include "guest/files/workspace.hpp"
#include "guest/search/ignore_rules.hpp"
#include "guest/snapshot/machine.hpp"
#include "guest/snapshot/tracker.hpp"
#include "wire/configure.hpp"

namespace envhost::guest {

struct GuestState;
class ServedCall;

struct Session {
  Session(GuestState& shared, const wire::Configure& configuration);

  GuestState& state;
  std::unique_ptr<const Machine> machine;  // null if checkpoints cover only the workspace
  Accounts accounts;
  Workspace workspace;
  StringMap inherited_env;
  StringMap configured_env;
  std::string shell;
  std::int64_t memory_bytes;
  std::int64_t max_processes;
  bool ephemeral;
  bool own_container;
  std::optional<std::string> place;
  std::optional<std::string> sandbox;
  IgnoreRules outer_ignores;
  Tracker tracker;
};

// All that an operation works with, beside its arguments.
struct Scope {
  Session& session;
  Call& call;
  ServedCall& served;
  Context context;
  User user;
  std::shared_ptr<const paths::DeniedPaths> denied;  // null if no path is denied

  [[nodiscard]] WorkspaceView workspace() const { return {session.workspace, denied.get()}; }

  [[nodiscard]] std::int64_t output_limit() const {
    return context.output_limit.value_or(limits::default_output_bytes);
  }

  // For the operations whose request is a byte stream.
  [[nodiscard]] Source& source() const {
    if (call.input == nullptr) {
      throw Error{Code::invalid_argument, std::string{call.operation} + " needs a byte stream"};
    }
    return *call.input;
  }

  // For the operations whose answer is a byte stream.
  [[nodiscard]] Sink& sink() const {
    if (call.output == nullptr) {
      throw Error{Code::invalid_argument, std::string{call.operation} +
                                              " sends a byte stream, and this caller takes none; "
                                              "on the command line, give --output"};
    }
    return *call.output;
  }
};

}  // namespace envhost::guest
