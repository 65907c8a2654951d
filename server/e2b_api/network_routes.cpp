// E2B's network rules, which become an environment's limit. So they narrow what the pipeline
// allows, and never widen it.
#include "server/e2b_api/api.hpp"

namespace envhost::server::e2b {

NetworkLimit limit_in(const json::object& network, bool has_internet) {
  for (const auto& [key, value] : network) {
    const bool is_served = key == "allowOut" || key == "denyOut" ||
                           key == "allow_internet_access" || key == "allowPublicTraffic" ||
                           (key == "exposeLocalhostPorts" && value == true);
    if (!is_served && !value.is_null() && value != json::object{} && value != json::array{}) {
      throw Error{Code::unsupported, "envhost does not serve that value of network." +
                                         std::string{key} +
                                         "; it serves allowOut, denyOut and allowPublicTraffic"};
    }
  }
  NetworkLimit limit;
  FieldReader reader{network};
  reader.optional("allowOut", limit.allow);
  reader.optional("denyOut", limit.deny);
  if (!has_internet) {
    limit.deny.emplace_back("0.0.0.0/0");
  }
  return limit;
}

Response update_network(const ControlContext& control, const ControlRequest& request) {
  const SandboxRef sandbox = control.sandboxes.at(request.id());
  if (sandbox->is_paused()) {
    throw http::HttpError{409, Code::conflict, "the sandbox is paused; resume it first"};
  }
  const ServedEnvironment::Use use{sandbox->served(), [&] { request.exchange.cancel(); }};
  if (!sandbox->served()->catalogue_entry()->has_network_rules()) {
    throw Error{Code::unsupported,
                "this sandbox's pipeline has no network rules; add \"network\" to it"};
  }
  bool has_internet = true;
  FieldReader{request.body}.optional("allow_internet_access", has_internet);
  use->call(
      {.operation = SetNetworkRules::about.name,
       .arguments = to_object(SetNetworkRules{.limit = limit_in(request.body, has_internet)})});
  sandbox->served()->update_record([&](Record& record) {
    FieldReader{request.body}.optional("allowPublicTraffic", record.public_ports);
  });
  return {204};
}

}  // namespace envhost::server::e2b
