// The routes that create, list, fork and delete environments, and that stream their events.
#include "server/api/api.hpp"
#include "server/http/responder.hpp"

namespace envhost::server::http {
namespace {

template <class Body>
Body checked(std::string_view text) {
  json::value tree = object_in(text);
  if (const auto violation = host::validate(tree, schema_of<Body>(Direction::input))) {
    const host::KeyPath& path = violation->path;
    throw Error{
        Code::invalid_argument,
        (path.empty() ? "the body" : in_quotes(host::dotted(path))) + ' ' + violation->problem};
  }
  return from_object<Body>(tree.get_object());
}

EnvironmentList list_of(const std::vector<Served>& all) {
  EnvironmentList list;
  for (const Served& served : all) {
    list.environments.push_back(served->summary());
  }
  return list;
}

Forks make_forks(const RouteContext& context, Exchange& exchange, const ForkBody& request) {
  Fleet& fleet = context.fleet;
  const auto source = context.use(exchange);
  const CatalogueEntry& entry = request.pipeline ? fleet.catalogue().at(*request.pipeline)
                                                 : *source.served().catalogue_entry();
  const int cancel_fd = Idempotency::cancel_fd(exchange);
  Forks forks;
  const auto gather = [&] {
    const std::filesystem::path& scratch = fleet.folder().path();
    Contents contents =
        request.checkpoint
            ? Contents::of_checkpoint(*source, *request.checkpoint, scratch, cancel_fd)
            : Contents::of_workspace(*source, entry, scratch, cancel_fd);
    contents.share_store_of(*source, cancel_fd);
    contents.come_from(*source, cancel_fd);
    if (const auto& checkpoint = contents.checkpoint()) {
      forks.checkpoint = checkpoint->id;
      forks.not_captured = checkpoint->not_captured;
    }
    return contents;
  };
  try {
    forks.environments =
        list_of(fleet.create({.entry = entry,
                              .count = request.count,
                              .forked_from = source.served().id(),
                              .contents = gather,
                              .settings = &entry == source.served().catalogue_entry()
                                              ? source.served().record().settings
                                              : json::object{},
                              .network = network_for_fork(
                                  *source, *source.served().catalogue_entry(), entry),
                              .cancel_fd = cancel_fd}))
            .environments;
  } catch (...) {
    throw http_error_in(source.served());
  }
  return forks;
}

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

HttpError http_error_in(const ServedEnvironment& served) {
  const HttpError failure = current_http_error();
  // A client stopped the environment, so this is no 503: a retry would not help.
  const bool is_stopped = failure.code() == Code::unavailable && served.is_stopped();
  return is_stopped ? HttpError{409, failure.code(), failure.what()} : failure;
}

void create_environment(const RouteContext& context, Exchange& exchange) {
  const std::string body = exchange.read_body();
  exchange.send(context.idempotency.once(exchange, body, [&] {
    const auto request = checked<CreateBody>(body);
    const Served served = context.fleet
                              .create({.entry = context.fleet.catalogue().at(
                                           request.pipeline.value_or(std::string{default_name})),
                                       .cancel_fd = Idempotency::cancel_fd(exchange)})
                              .front();
    Response response = json_response(201, to_object(served->summary()));
    response.headers = {{"Location", "/v1/environments/" + served->id()}};
    return response;
  }));
}

void list_environments(const RouteContext& context, Exchange& exchange) {
  exchange.send(json_response(200, to_object(list_of(context.fleet.all()))));
}

void inspect_environment(const RouteContext& context, Exchange& exchange) {
  const Served served = context.fleet.at(exchange.head().segments.at(2));
  exchange.send(json_response(200, to_object(served->summary())));
}

void delete_environment(const RouteContext& context, Exchange& exchange) {
  exchange.send(context.idempotency.once(exchange, {}, [&] {
    context.fleet.remove(exchange.head().segments.at(2));
    return Response{204};
  }));
}

void fork_environment(const RouteContext& context, Exchange& exchange) {
  const std::string body = exchange.read_body();
  exchange.send(context.idempotency.once(exchange, body, [&] {
    return json_response(201, to_object(make_forks(context, exchange, checked<ForkBody>(body))));
  }));
}

void merge_environment(const RouteContext& context, Exchange& exchange) {
  const std::string body = exchange.read_body();
  exchange.send(context.idempotency.once(exchange, body, [&] {
    const auto request = checked<MergeBody>(body);
    const auto target = context.use(exchange);
    const ServedEnvironment::Use fork{context.fleet.at(request.from),
                                      [&exchange] { exchange.cancel(); }};
    try {
      return json_response(200, to_object(merge_fork(*target, *fork, request.from, request,
                                                     Idempotency::cancel_fd(exchange))));
    } catch (...) {
      throw http_error_in(target.served());
    }
  }));
}

void list_operations(const RouteContext& context, Exchange& exchange) {
  const auto environment = context.use(exchange);
  Describe::Result description{environment->operations(), environment->traits()};
  exchange.send(json_response(200, to_object(description)));
}

void stream_events(const RouteContext& context, Exchange& exchange) {
  const std::optional<std::int64_t> start = last_seen(exchange.head());
  const std::string_view only = exchange.head().parameter("environment");
  exchange.mark_endless();
  Responder& responder = exchange.responder();
  responder.plan_stream(event_stream_plan());
  responder.write(":\n\n");
  host::WaitEvents request{.after = start.value_or(0), .wait_ms = limits::wait_ms};
  try {
    for (bool is_first = true; is_first || !is_readable(exchange.cancel_fd()); is_first = false) {
      const host::WaitEvents::Result page =
          context.fleet.events().wait(request, {.output_limit = page_bytes}, exchange.cancel_fd());
      std::string text;
      if (page.dropped > 0 && (start || !is_first)) {
        const json::object gap{{"type", "events_dropped"},
                               {"after", request.after},
                               {"through", page.next_after - std::ssize(page.events)}};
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

}  // namespace envhost::server::http
