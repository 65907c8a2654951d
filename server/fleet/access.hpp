// What the bearer of a token may see and do. docs/reference/server.md gives the rules in words.
#pragma once

#include "server/fleet/served_environment.hpp"

namespace envhost::server {

// With neither field set, it is the operator's.
struct Access {
  std::optional<std::string> environment{};
  std::optional<std::string> tenant{};

  void fields(auto& field) {
    field.optional("environment", environment, "For this one environment. Give this or tenant.");
    field.optional("tenant", tenant, "For the environments that this tenant creates.");
  }

  [[nodiscard]] bool is_operator() const { return !environment && !tenant; }
  // For whatever belongs to the environment `id`, which belongs to `owner`.
  [[nodiscard]] bool reaches(std::string_view id, const std::optional<std::string>& owner) const {
    return environment ? *environment == id : !tenant || tenant == owner;
  }
  [[nodiscard]] bool reaches(const ServedEnvironment& served) const {
    return reaches(served.id(), served.tenant());
  }

  // These throw permission_denied.
  void require_operator() const;
  void require_creator() const;
  void check_pipeline(const CatalogueEntry& entry) const;
  void check_call(std::string_view operation, const json::object& arguments) const;
};

}  // namespace envhost::server
