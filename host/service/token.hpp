// The server's one secret.
#pragma once

#include "service/settings.hpp"

namespace envhost::host::service {

struct Token {
  std::string secret;
  std::string origin;  // where its owner finds it
};

// A new one, kept nowhere.
Token made_up_token(std::string origin);

// ENVHOST_TOKEN, the setting or the stored one. With none of them, one is made up and stored.
Token obtain_token(const Settings& settings, const std::filesystem::path& state_dir);

// For a client on the server's machine: the same, but nothing is made up.
std::optional<std::string> known_token(const PipelineChoice& choice);

// Unsets the variables that the settings took it from, so that no command inherits them. Call it
// before other threads exist.
void unset_variables_holding(const std::string& secret);

}  // namespace envhost::host::service
