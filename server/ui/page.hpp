// Serves the timeline page's files, which are built into the program, and its sign-in.
#pragma once

#include "server/http/exchange.hpp"
#include "server/http/page_sessions.hpp"

namespace envhost::server::ui {

// Returns false, having done nothing, if the request is for nothing under /ui.
bool answer_page(http::Exchange& exchange, http::PageSessions& sessions);

}  // namespace envhost::server::ui
