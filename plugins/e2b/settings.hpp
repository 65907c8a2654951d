#pragma once

#include "link/guest_backend.hpp"

namespace envhost::e2b {

struct Settings : link::GuestSettings {
  std::string workspace = "/workspace";
  std::string template_id = "base";
  std::optional<std::string> sandbox_id;
  std::int64_t timeout = 3600;
  bool auto_remove = true;
  std::optional<std::string> user;
  std::optional<std::string> api_key;
  std::optional<std::string> domain;
  std::optional<std::string> api_url;
  std::optional<std::string> sandbox_url;

  void fields(auto& field) {
    field.optional("workspace", workspace, "A path in the sandbox, made if missing.");
    field.optional("template", template_id, "What to create the sandbox from.");
    field.optional("sandbox_id", sandbox_id, "Work in this sandbox instead, and never kill it.",
                   {.binds = Binding::place});
    field.optional("timeout", timeout, "Seconds that it lives once nothing keeps it alive.",
                   {.min = 1, .max = std::int64_t{365} * 24 * 3600});
    field.optional("auto_remove", auto_remove, "If false, the sandbox outlives envhost.");
    field.optional("user", user, "Whom to run as; by default the template's user.");
    field.optional("api_key", api_key, "By default E2B_API_KEY.", {.secret = true});
    field.optional("domain", domain, "By default E2B_DOMAIN, else e2b.app.");
    field.optional("api_url", api_url, "By default E2B_API_URL, else from the domain.");
    field.optional("sandbox_url", sandbox_url, "By default E2B_SANDBOX_URL, else from the domain.");
    GuestSettings::fields(field);
  }
};

}  // namespace envhost::e2b
