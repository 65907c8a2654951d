// The events of all environments, as one stream.
#include "server/api/api.hpp"
#include "server/http/event_stream.hpp"

namespace envhost::host::http {
namespace {

constexpr std::int64_t page_bytes = 256 * limits::kib;

std::optional<std::int64_t> last_seen(const RequestHead& head) {
  const std::string_view header = head.header("last-event-id");
  if (header.empty() && !head.query.contains("after")) {
    return {};
  }
  const auto sequence = count_in(header.empty() ? head.parameter("after") : header);
  if (!sequence) {
    throw Error{Code::invalid_argument,
                "Last-Event-ID and \"after\" must be the sequence number of an event"};
  }
  return sequence;
}

}  // namespace

void stream_events(const Backing& backing, Exchange& exchange) {
  const std::optional<std::int64_t> start = last_seen(exchange.head());
  const std::string_view only = exchange.head().parameter("environment");
  exchange.mark_endless();
  Responder& responder = exchange.responder();
  responder.plan_stream(event_stream_plan());
  responder.write(":\n\n");
  WaitEvents request{.after = start.value_or(0), .wait_ms = limits::wait_ms};
  try {
    for (bool misses_matter = start.has_value(); !is_readable(exchange.cancel_fd());
         misses_matter = true) {
      const WaitEvents::Result page =
          backing.fleet.events().wait(request, {.output_limit = page_bytes}, exchange.cancel_fd());
      std::string text;
      if (page.dropped > 0 && misses_matter) {
        const json::object gap{{"type", "events_dropped"},
                               {"after", request.after},
                               {"through", request.after + page.dropped}};
        text = event_text("events_dropped", to_text(gap));
      }
      for (const json::object& event : page.events) {
        if (only.empty() || text_at(event, "environmentId") == only) {
          text += "id: " + to_text(event.at("sequence")) + '\n';
          text += event_text(text_at(event, "type"), to_text(event));
        }
      }
      if (!text.empty()) {
        responder.write(text);
      }
      request.after = page.next_after;
    }
  } catch (const Error& error) {
    if (error.code() != Code::cancelled) {
      throw;
    }
  }
  responder.finish_stream();
}

}  // namespace envhost::host::http
