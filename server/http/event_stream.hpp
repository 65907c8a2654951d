// Server-sent events.
#pragma once

#include "server/http/responder.hpp"

namespace envhost::host::http {

// Until it begins, a failure can still be answered with its own status.
inline StreamPlan event_stream_plan(Headers headers = {}) {
  return {.head = {.content_type = std::string{events_type}, .headers = std::move(headers)},
          .heartbeat = ":\n\n",
          .begin_after_ms = 1000};
}

// `data` is JSON, which has no line break.
inline std::string event_text(std::string_view name, std::string_view data) {
  std::string text = "event: ";
  text.reserve(name.size() + data.size() + 32);
  std::ranges::copy_if(name, std::back_inserter(text),
                       [](unsigned char letter) { return letter >= ' '; });
  return text.append("\ndata: ").append(data).append("\n\n");
}

}  // namespace envhost::host::http
