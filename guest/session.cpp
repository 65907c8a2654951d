#include "guest/session.hpp"

#include "guest/files/near_name.hpp"
#include "guest/guest_state.hpp"
#include "guest/operations.hpp"
#include "guest/process/job.hpp"
#include "guest/server/served_call.hpp"
#include "wire/sandbox_pin.hpp"

namespace envhost::guest {
namespace {

StringMap own_environment() {
  StringMap variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  variables.try_emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  // A container's user may have no passwd entry, and then gets a home that it cannot write to.
  if (variables["HOME"].empty() || variables["HOME"] == "/") {
    variables["HOME"] = "/tmp";
  }
  return variables;
}

// The shell is looked up once per session, to spare each command the search.
std::string choose_shell(const std::optional<std::string>& wanted, const std::string& search_path) {
  std::string shell = find_program(wanted.value_or("bash"), search_path);
  if (shell.empty() && wanted) {
    throw Error{Code::not_found, "the shell " + in_quotes(*wanted) +
                                     " is not installed here; change the setting `shell`"};
  }
  return shell.empty() ? find_program("sh", search_path) : shell;
}

using Route = Result (*)(Scope&);

// A control byte takes six bytes in JSON, so a result's size is estimated before it is serialized.
json::object unless_too_large(json::object result) {
  std::int64_t size = 0;
  for (const auto& member : result) {
    const std::string_view text = text_at(result, member.key());
    size += std::ssize(text);
    if (std::ssize(text) > limits::default_output_bytes) {
      size += 5 * std::ranges::count_if(text, [](unsigned char c) {
                return c < '\b' || c == '\v' || (c > '\r' && c < ' ');
              });
    }
  }
  check_result_size(size);
  return result;
}

std::map<std::string_view, Route> make_routes() {
  std::map<std::string_view, Route> routes;
  const auto add = [&]<class Operation>() {
    routes[Operation::about.name] = [](Scope& scope) -> Result {
      const auto request = from_object<Operation>(scope.call.arguments.object());
      scope.call.arguments = {};  // a large file need not be held twice
      try {
        return unless_too_large(to_object(answer(request, scope)));
      } catch (const Error& error) {
        if constexpr (requires { std::string{request.path}; }) {
          if (error.code() == Code::not_found) {
            throw Error{error.code(),
                        error.what() + near_name_hint(scope.workspace(), request.path)};
          }
        }
        throw;
      }
    };
  };
  wire::GuestOperations::for_each(add);
  wire::NetworkOperations::for_each(add);
  wire::ContainerOperations::for_each(add);
  return routes;
}

// Whoever commands run as, the files of a whole machine belong to many users.
bool needs_own_rights(const Session& session, std::string_view operation) {
  return operation == wire::EmptyWorkspace::about.name ||
         (session.machine &&
          (operation == ScanWorkspace::about.name || operation == ReadWorkspace::about.name ||
           operation == ApplyToWorkspace::about.name || operation == wire::ListImage::about.name));
}

}  // namespace

Session::Session(GuestState& shared, const wire::Configure& configuration)
    : state{shared},
      machine{configuration.image ? std::make_unique<Machine>(configuration) : nullptr},
      accounts{configuration.user, configuration.allow_users, configuration.names_user},
      workspace{configuration, accounts.usual()},
      inherited_env{own_environment()},
      configured_env{configuration.env},
      shell{choose_shell(configuration.shell, inherited_env.at("PATH") + ":/bin:/usr/bin")},
      memory_bytes{configuration.memory_bytes},
      max_processes{configuration.max_processes},
      ephemeral{configuration.ephemeral},
      own_container{configuration.own_container},
      place{configuration.place},
      sandbox{configuration.sandbox},
      outer_ignores{IgnoreRules::above_workspace(configuration)} {
  if (configuration.routes) {
    state.gateway.open(*configuration.routes);
  }
}

Result route(Session& session, Call& call, ServedCall& served) {
  static const std::map<std::string_view, Route> routes = make_routes();
  const auto found = routes.find(call.operation);
  if (found == routes.end()) {
    throw Error{Code::unsupported, "this backend does not offer " + in_quotes(call.operation)};
  }
  if (session.sandbox) {
    wire::check_sandbox_pin(call, *session.sandbox);
  }
  Scope scope{.session = session, .call = call, .served = served, .context = call.known_context()};
  scope.user = needs_own_rights(session, call.operation)
                   ? User{::geteuid(), ::getegid()}
                   : session.accounts.for_call(scope.context.user);
  if (scope.context.denied_paths) {
    scope.denied = session.workspace.denied_by(*scope.context.denied_paths);
  }
  return with_change_report(scope, [&] {
    const ActingAs acting{scope.user};
    return found->second(scope);
  });
}

}  // namespace envhost::guest
