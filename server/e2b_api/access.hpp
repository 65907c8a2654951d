// Which sandbox a request to a daemon may enter, and as whom.
#pragma once

#include "server/e2b_api/sandboxes.hpp"
#include "server/http/message.hpp"

namespace envhost::host::e2b {

// By its access token, or by the signature of a /files URL. Throws a Refusal.
SandboxRef sandbox_opened_by(const http::RequestHead& head, Sandboxes& sandboxes);

// Empty if the request names none.
std::string user_named_by(const http::RequestHead& head);

// The words and status by which E2B's clients know a sandbox that is gone or paused.
http::Refusal not_running(bool is_paused = false);

}  // namespace envhost::host::e2b
