// The routes that create, list, fork and delete environments, and that stream their events.
#include "server/api/api.hpp"
#include "server/http/responder.hpp"

namespace envhost::server::http {
namespace {

constexpr std::size_t most_labels = 64;
constexpr std::size_t longest_label = 1024;
constexpr std::size_t most_variable_bytes = 512 * limits::kib;

void apply_options(const RecordOptions& options, Record& model) {
  model.labels = options.labels.value_or(model.labels);
  model.timeout_ms = options.timeout_ms ? options.timeout_ms : model.timeout_ms;
  if (model.labels.size() > most_labels || std::ranges::any_of(model.labels, [](const auto& label) {
        return label.first.empty() || label.first.find('=') != std::string::npos ||
               label.first.size() + label.second.size() > longest_label;
      })) {
    throw Error{
        Code::invalid_argument,
        "give at most 64 labels, each of up to 1024 bytes and with a key that has no \"=\""};
  }
}

void check_variables(const StringMap& variables) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : variables) {
    bytes += name.size() + value.size() + 2;
    if (name.empty() || name.find('=') != std::string::npos ||
        (name + value).find('\0') != std::string::npos || bytes > most_variable_bytes) {
      throw Error{
          Code::invalid_argument,
          "\"env\" can hold 512 KiB, with no zero byte, and no name that is empty or has \"=\""};
    }
  }
}

// A pipeline without network rules can still take the whole network away.
void limit_network(const std::vector<std::string>& allow, CreateRequest& creation) {
  const CatalogueEntry& entry = creation.entry;
  if (entry.has_network_rules()) {
    creation.network = to_object(SetNetworkRules{.limit = NetworkLimit{allow, {"0.0.0.0/0"}}});
  } else if (allow.empty() && entry.traits.isolated && entry.traits.offline_settings &&
             !entry.serves_one()) {
    creation.model.settings = *entry.traits.offline_settings;
  } else {
    throw Error{Code::unsupported,
                "the pipeline " + in_quotes(entry.name) +
                    R"( has no network rules; add "network" to it, or leave out "allow")"};
  }
}

// The query's map keeps only one value of a name, so the labels are read from the target.
StringMap labels_in(const RequestHead& head) {
  constexpr std::string_view prefix = "label=";
  StringMap labels;
  for (const std::string_view item :
       split(std::string_view{head.target}.substr(head.target.find('?') + 1), '&')) {
    if (item.starts_with(prefix)) {
      const std::string label = percent_decoded(item.substr(prefix.size()), true);
      const std::size_t equals = label.find('=');
      if (equals == std::string::npos ||
          !labels.emplace(label.substr(0, equals), label.substr(equals + 1)).second) {
        throw Error{Code::invalid_argument,
                    "a filter must be like ?label=KEY=VALUE, with each key once"};
      }
    }
  }
  return labels;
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
  const CatalogueEntry& own = *source.served().catalogue_entry();
  const CatalogueEntry& entry = request.pipeline ? fleet.catalogue().at(*request.pipeline)
                                                 : fleet.catalogue().successor_of(own);
  exchange.access().require_creator();
  exchange.access().check_pipeline(entry);
  const int cancel_fd = Idempotency::cancel_fd(exchange);
  Forks forks;
  const auto gather = [&] {
    Contents contents =
        Contents::of(source, {entry, fleet.scratch(), request.checkpoint, cancel_fd});
    forks.scope = contents.has_machine() ? "machine" : "workspace";
    if (const auto& checkpoint = contents.checkpoint()) {
      forks.checkpoint = checkpoint->id;
      forks.not_captured = checkpoint->not_captured;
    }
    return contents;
  };
  try {
    wire::ListRestarts::Result processes = processes_of(source, cancel_fd);
    forks.not_restarted = std::move(processes.others);
    CreateRequest creation{.entry = entry,
                           .count = request.count,
                           .model = model_for_fork(source, entry),
                           .contents = gather,
                           .network = network_for_fork(*source, own, entry),
                           .restarts = std::move(processes.restarts),
                           .cancel_fd = cancel_fd};
    apply_options(request, creation.model);
    forks.environments = list_of(fleet.create(creation)).environments;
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
    CreateRequest creation{
        .entry = context.fleet.catalogue().at(request.pipeline.value_or(std::string{default_name})),
        .cancel_fd = Idempotency::cancel_fd(exchange)};
    exchange.access().require_creator();
    exchange.access().check_pipeline(creation.entry);
    check_variables(request.env);
    apply_options(request, creation.model);
    creation.model.options = to_object(wire::MachineOptions{request});  // NOLINT(*-slicing)
    creation.model.env = request.env;
    creation.model.tenant = exchange.access().tenant;
    if (request.allow) {
      limit_network(*request.allow, creation);
    }
    const Served served = context.fleet.create(creation).front();
    Response response = json_response(201, to_object(served->summary()));
    response.headers = {{"Location", "/v1/environments/" + served->id()}};
    return response;
  }));
}

void list_environments(const RouteContext& context, Exchange& exchange) {
  const StringMap wanted = labels_in(exchange.head());
  std::vector<Served> all = context.fleet.all();
  std::erase_if(all, [&](const Served& served) {
    return !exchange.access().reaches(*served) ||
           !std::ranges::includes(served->summary().labels.value_or(StringMap{}), wanted);
  });
  exchange.send(json_response(200, to_object(list_of(all))));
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
    const ServedEnvironment::Use fork{context.fleet.at(request.from, exchange.access()),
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
        const std::string_view id = text_at(event, "environmentId");
        if ((only.empty() || id == only) &&
            exchange.access().reaches(id, std::string{text_at(event, "tenant")})) {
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
