// The life of environments.
#include "host/core/validator.hpp"
#include "server/api/api.hpp"
#include "server/api/bodies.hpp"

namespace envhost::host::http {
namespace {

template <class Body>
Body checked(std::string_view text) {
  json::value tree = object_in(text);
  if (const auto violation = validate(tree, schema_of<Body>(Direction::input))) {
    const KeyPath& path = violation->path;
    throw Error{Code::invalid_argument,
                (path.empty() ? "the body" : in_quotes(dotted(path))) + ' ' + violation->problem};
  }
  return from_object<Body>(tree.get_object());
}

EnvironmentList list_of(const std::vector<service::Served>& all) {
  EnvironmentList list;
  for (const service::Served& served : all) {
    list.environments.push_back(served->summary());
  }
  return list;
}

Forks make_forks(const Backing& backing, Exchange& exchange, const ForkRequest& request) {
  service::Fleet& fleet = backing.fleet;
  const auto source = backing.use(exchange);
  const service::Offer& offer =
      request.pipeline ? fleet.catalogue().at(*request.pipeline) : *source.served().offer();
  const int cancel_fd = Idempotency::cancel_fd(exchange);
  Forks forks;
  const auto gather = [&] {
    const std::filesystem::path& scratch = fleet.folder().path();
    service::Contents contents =
        request.checkpoint
            ? service::Contents::of_checkpoint(*source, *request.checkpoint, scratch, cancel_fd)
            : service::Contents::of_workspace(*source, offer, scratch, cancel_fd);
    if (const auto& checkpoint = contents.checkpoint()) {
      forks.checkpoint = checkpoint->id;
      forks.not_captured = checkpoint->not_captured;
    }
    return contents;
  };
  try {
    forks.environments = list_of(fleet.create({.offer = offer,
                                               .count = request.count,
                                               .forked_from = source.served().id(),
                                               .contents = gather,
                                               .settings = &offer == source.served().offer()
                                                               ? source.served().record().settings
                                                               : json::object{},
                                               .cancel_fd = cancel_fd}))
                             .environments;
  } catch (...) {
    throw refusal_in(source.served());
  }
  return forks;
}

}  // namespace

Refusal refusal_in(const service::ServedEnvironment& served) {
  const Refusal refusal = current_refusal();
  // The client's own doing, which no retry would mend.
  const bool is_stopped = refusal.code() == Code::unavailable && served.is_stopped();
  return is_stopped ? Refusal{409, refusal.code(), refusal.what()} : refusal;
}

void create_environment(const Backing& backing, Exchange& exchange) {
  const std::string body = exchange.read_body();
  exchange.send(backing.idempotency.once(exchange, body, [&] {
    const auto request = checked<CreateRequest>(body);
    const service::Served served =
        backing.fleet
            .create({.offer = backing.fleet.catalogue().at(
                         request.pipeline.value_or(std::string{service::default_name})),
                     .cancel_fd = Idempotency::cancel_fd(exchange)})
            .front();
    Response response = json_response(201, to_object(served->summary()));
    response.headers = {{"Location", "/v1/environments/" + served->id()}};
    return response;
  }));
}

void list_environments(const Backing& backing, Exchange& exchange) {
  exchange.send(json_response(200, to_object(list_of(backing.fleet.all()))));
}

void inspect_environment(const Backing& backing, Exchange& exchange) {
  const service::Served served = backing.fleet.at(exchange.head().segments.at(2));
  exchange.send(json_response(200, to_object(served->summary())));
}

void delete_environment(const Backing& backing, Exchange& exchange) {
  exchange.send(backing.idempotency.once(exchange, {}, [&] {
    backing.fleet.remove(exchange.head().segments.at(2));
    return Response{204};
  }));
}

void fork_environment(const Backing& backing, Exchange& exchange) {
  const std::string body = exchange.read_body();
  exchange.send(backing.idempotency.once(exchange, body, [&] {
    return json_response(201, to_object(make_forks(backing, exchange, checked<ForkRequest>(body))));
  }));
}

void list_operations(const Backing& backing, Exchange& exchange) {
  const auto environment = backing.use(exchange);
  Describe::Result description{environment->operations(), environment->traits()};
  exchange.send(json_response(200, to_object(description)));
}

}  // namespace envhost::host::http
