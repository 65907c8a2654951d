// The route that builds an image.
#include "server/api/api.hpp"

namespace envhost::server::http {

void build_image(const RouteContext& context, Exchange& exchange) {
  const RequestHead& head = exchange.head();
  // A Dockerfile can read any image of the engine, and have the engine fetch any URL.
  exchange.access().require_operator();
  const CatalogueEntry& entry = context.fleet.catalogue().at(
      head.query.contains("pipeline") ? head.parameter("pipeline") : default_name);
  if (!entry.resolves_each) {
    throw Error{Code::unsupported, "the pipeline " + in_quotes(entry.name) +
                                       " builds no images; name one that has [docker] allow_build"};
  }
  wire::BuildImage request{.force = head.parameter("force") == "true"};
  if (head.query.contains("dockerfile")) {
    request.dockerfile = head.parameter("dockerfile");
  }
  Call call = Call{.cancel_fd = exchange.cancel_fd()}.nested(request);
  call.input = &exchange.stream_body(Exchange::Body::upload);
  try {
    exchange.send(json_response(201, entry.ask_backend(call)));
  } catch (const Error&) {
    if (const std::optional<HttpError>& cut = exchange.body_failure()) {
      throw HttpError{*cut};
    }
    throw;
  }
}

}  // namespace envhost::server::http
