// Checks of a request's token, Host and Origin.
#pragma once

#include "server/fleet/settings.hpp"
#include "server/http/message.hpp"

namespace envhost::server::http {

// Refuses a request that a web page could have sent, through its own origin or a rebound name.
void check_host_and_origin(const RequestHead& head, const Settings& settings);

// Compares in constant time.
bool is_same_secret(std::string_view one, std::string_view other);

// Throws an HttpError unless the request bears the token.
void check_bearer(const RequestHead& head, std::string_view token);

}  // namespace envhost::server::http
