// Checks of a request's Host and Origin, and of secrets.
#pragma once

#include "server/fleet/settings.hpp"
#include "server/http/message.hpp"

namespace envhost::server::http {

// Refuses a request that a web page could have sent, through its own origin or a rebound name.
void check_host_and_origin(const RequestHead& head, const Settings& settings);

// "https://" if the client came over TLS, to this server or to a proxy before it; else "http://".
std::string scheme_of(const RequestHead& head, const Settings& settings);

// Compares in constant time.
bool is_same_secret(std::string_view one, std::string_view other);

}  // namespace envhost::server::http
