// The server's one secret.
#pragma once

#include "host/core/secrets.hpp"
#include "server/fleet/settings.hpp"

namespace envhost::host::service {

// A new one, kept nowhere.
Token made_up_token(std::string origin);

// ENVHOST_TOKEN, the setting or the stored one. With none of them, one is made up and stored.
Token obtain_token(const PipelineChoice& choice, const std::filesystem::path& state_dir);

}  // namespace envhost::host::service
