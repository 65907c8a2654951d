// One request to a sandbox's daemon, which E2B calls envd.
#pragma once

#include "server/e2b_api/sandboxes.hpp"
#include "server/http/exchange.hpp"

namespace envhost::host::e2b {

using http::Exchange;

struct Streams {
  Source* input = nullptr;
  Sink* output = nullptr;
  std::optional<std::string> reader{};
  bool outlasts_client = false;  // so that a cut connection cannot leave it half done
};

class Visit {
 public:
  // An empty `user` is the environment's own. Throws a Refusal for one that a call cannot act as.
  Visit(Exchange& exchange, SandboxRef sandbox, const std::string& user);

  [[nodiscard]] Exchange& exchange() const { return exchange_; }
  [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }
  [[nodiscard]] bool is_own_user() const { return !user_; }

  template <class Operation>
  typename Operation::Result call(Operation request, const Streams& streams = {}) {
    return from_object<typename Operation::Result>(
        call(Operation::about.name, to_object(request), streams).object());
  }

  // The workspace, as commands see it.
  const std::string& home() { return state().workspace; }
  // Of a client's path, which starts at home.
  std::string absolute(std::string_view path);
  // Of a path in an operation's result.
  std::string absolute_from_result(std::string_view path);

 private:
  Result call(std::string_view operation, json::object arguments, const Streams& streams);
  const EnvironmentState& state();

  Exchange& exchange_;
  SandboxRef sandbox_;
  service::ServedEnvironment::Use use_;
  std::optional<std::string> user_;
  std::optional<EnvironmentState> state_;
};

}  // namespace envhost::host::e2b
