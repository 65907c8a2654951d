#include "server/fleet/access.hpp"

#include <envhost/operations/network.hpp>

namespace envhost::server {

void Access::require_operator() const {
  if (!is_operator()) {
    throw Error{Code::permission_denied, "only the server's own token may do that"};
  }
}

void Access::require_creator() const {
  if (environment) {
    throw Error{Code::permission_denied,
                "this token is for one environment; that needs a tenant's token or the server's"};
  }
}

void Access::check_pipeline(const CatalogueEntry& entry) const {
  if (!is_operator() && (!entry.traits.isolated || (tenant && entry.serves_one()))) {
    throw Error{Code::permission_denied,
                "the commands of the pipeline " + in_quotes(entry.name) +
                    " could reach others' files, so it is only for the server's own token; use one "
                    "that is confined or has a container of its own"};
  }
}

// A port on the server's loopback is open to every program there, and the lists of network rules
// are the operator's to set.
void Access::check_call(std::string_view operation, const json::object& arguments) const {
  const bool sets_rules = operation == SetNetworkRules::about.name;
  if (operation == ForwardPort::about.name || operation == "add_port_mapping" ||
      (sets_rules && (arguments.contains("allow") || arguments.contains("deny")))) {
    require_operator();
  }
  if (sets_rules && arguments.contains("limit")) {
    require_creator();
  }
}

}  // namespace envhost::server
