// Passes one request on to another HTTP server, over a connection of its own, and relays the
// answer.
//
// The client's connection ends with the answer. Otherwise its next request would have to be told
// apart from this one's bytes, by a server that is not trusted.
#pragma once

#include "server/http/exchange.hpp"

namespace envhost::server::http {

// `connect` carries the connection over a call's streams, as connect_port does. The body, and all
// that follows a 101 response, comes from the exchange. Throws a 502 if there is no answer.
void relay_upstream(Exchange& exchange, const RequestHead& request,
                    const std::function<void(const Call&)>& connect);

}  // namespace envhost::server::http
