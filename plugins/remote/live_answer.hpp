// A call with a source or a sink, whose answer comes as server-sent events.
#pragma once

#include "server.hpp"

namespace envhost::remote {

// Sends `request`, passes output and progress to `output` if there is one, and returns the result.
Result live_answer(Server& server, http_client::Request request, Sink* output);

}  // namespace envhost::remote
