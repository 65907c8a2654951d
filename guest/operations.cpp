#include "guest/operations.hpp"

#include "guest/result_limit.hpp"
#include "wire/sandbox_pin.hpp"

namespace envhost::guest {
namespace {

using Route = Result (*)(Scope&);

// Control bytes grow sixfold as JSON, so a result is measured before it takes that memory.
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
  wire::GuestOperations::for_each([&]<class Operation>() {
    routes[Operation::about.name] = [](Scope& scope) -> Result {
      const auto request = from_object<Operation>(scope.call.arguments.object());
      scope.call.arguments = {};  // a large file need not be held twice
      return unless_too_large(to_object(answer(request, scope)));
    };
  });
  return routes;
}

}  // namespace

Result route(Session& session, Call& call) {
  static const std::map<std::string_view, Route> routes = make_routes();
  const auto found = routes.find(call.operation);
  if (found == routes.end()) {
    throw Error{Code::unsupported, "this backend does not offer " + in_quotes(call.operation)};
  }
  if (session.sandbox) {
    wire::check_sandbox_pin(call, *session.sandbox);
  }
  Scope scope{.session = session, .call = call, .context = call.known_context()};
  scope.user = session.accounts.for_call(scope.context.user);
  if (scope.context.denied_paths) {
    scope.denied = session.workspace.denied_by(*scope.context.denied_paths);
  }
  const ActingAs acting{scope.user};
  return found->second(scope);
}

}  // namespace envhost::guest
