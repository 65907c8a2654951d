// Who gets in.
#pragma once

#include "server/fleet/settings.hpp"
#include "server/http/message.hpp"

namespace envhost::host::http {

// Refuses a request that a web page could have sent, through its own origin or a rebound name.
void check_host_and_origin(const RequestHead& head, const service::Settings& settings);

// Its time tells nothing of either text.
bool is_same_secret(std::string_view one, std::string_view other);

// Throws a Refusal unless the request bears the token.
void check_bearer(const RequestHead& head, std::string_view token);

}  // namespace envhost::host::http
