// Keeps the host's token and keys from commands. A command inherits the host's environment unless
// its backend takes care, so the host itself removes those variables before any layer opens. Layers
// that need one get it with their setup.
#pragma once

#include "host/core/pipeline.hpp"

namespace envhost::host {

class PipelineSettings;

// The names and values of ENVHOST_TOKEN and E2B_API_KEY.
StringMap own_secret_variables();

// Those two, and each variable that any pipeline in the file takes a secret from. A secret is any
// `token` or `api_key`, and whatever a plugin's schema marks as one.
StringMap find_secret_variables(const PipelineSettings& settings);

// Removes the pipeline's secret variables from this process's environment, and any other variable
// whose value is `token`. Call this once all settings are read, before other threads exist.
void hide_secret_variables(const Pipeline& pipeline, std::string_view token = {});

// Also finds a variable that was hidden, so that a server can read its settings again.
std::optional<std::string> variable_for_settings(const std::string& name);

struct Token {
  std::string secret;
  std::string origin;  // the variable, setting or file that holds the token
};

// The server's token: from ENVHOST_TOKEN, else the [server] table, else the state folder.
std::optional<Token> find_token(const PipelineChoice& choice);

}  // namespace envhost::host
