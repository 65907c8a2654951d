// Operations, with their arguments and bytes taken from a request.
#include <envhost/operations/archives.hpp>
#include <envhost/operations/processes.hpp>

#include "host/core/validator.hpp"
#include "server/api/api.hpp"
#include "server/api/bodies.hpp"
#include "server/api/delivery.hpp"

namespace envhost::host::http {
namespace {

using Form = Delivery::Form;

struct Plan {
  std::string_view operation;
  bool body_is_bytes = false;
  Form form = Form::json;
  json::object defaults{};
  std::string body{};  // the arguments as JSON
};

const Description& find_operation(Environment& environment, std::string_view name) {
  const Description* operation = environment.find(name);
  try {
    if (operation == nullptr) {
      environment.call({.operation = name});  // for its words
    }
  } catch (const Error& error) {
    throw Refusal{404, error.code(), error.what()};
  }
  return *operation;
}

// A query has only text, so the schema says what is meant as a number or a truth value.
void add_query(json::object& arguments, const RequestHead& head, const Description& operation) {
  const json::object& properties = object_at(operation.input_schema, "properties");
  for (const auto& [name, text] : head.query) {
    if (name == "output" && !properties.contains(name)) {
      continue;
    }
    boost::system::error_code problem;
    const json::value parsed = json::parse(text, problem);
    const bool is_text = text_at(object_at(properties, name), "type") == "string";
    arguments[name] = is_text || problem || parsed.is_null() ? json::value(text) : parsed;
  }
}

// The stream stands in for the text that it would otherwise follow.
void add_empty_text(json::object& arguments, const Description& operation) {
  for (const char* name : {"content", "input"}) {
    if (object_at(operation.input_schema, "properties").contains(name)) {
      arguments.emplace(name, "");
    }
  }
}

std::optional<std::int64_t> size_in_header(const RequestHead& head, std::string_view name) {
  const std::string_view text = head.header(name);
  const std::optional<std::int64_t> size = count_in(text);
  if (!text.empty() && (!size || *size > limits::message_bytes)) {
    throw Error{Code::invalid_argument,
                "the header " + std::string{name} + " must be a number of bytes, up to 160 MiB"};
  }
  return size;
}

Response run(const Backing& backing, Exchange& exchange, Plan& plan, Delivery& delivery) {
  const RequestHead& head = exchange.head();
  const auto environment = backing.use(exchange);
  const Description& operation = find_operation(*environment, plan.operation);
  Request request{.operation = plan.operation,
                  .arguments = object_in(std::exchange(plan.body, {})),
                  .context = {.output_limit = size_in_header(head, "envhost-output-limit")},
                  .output = delivery.sink(),
                  .cancel_fd = Idempotency::cancel_fd(exchange)};
  add_query(request.arguments, head, operation);
  request.arguments.insert(plan.defaults.begin(), plan.defaults.end());
  if (plan.form == Form::bytes && object_at(operation.input_schema, "properties").contains("raw")) {
    request.arguments["raw"] = true;
  }
  if (plan.form == Form::bytes && !operation.gives_bytes) {
    throw Error{Code::invalid_argument, operation.name + " gives no bytes; accept JSON instead"};
  }
  if (plan.body_is_bytes) {
    if (!operation.takes_bytes) {
      throw Error{Code::invalid_argument, operation.name + " takes no bytes; send it JSON"};
    }
    add_empty_text(request.arguments, operation);
    request.input = &exchange.stream_body(/*is_interactive=*/plan.form == Form::events);
  }
  delivery.begin();
  const bool was_stopped = environment.served().is_stopped();
  try {
    return delivery.response_to(environment->call(std::move(request)));
  } catch (...) {
    const std::optional<Refusal>& cut = exchange.body_failure();
    Refusal refusal = cut ? *cut : refusal_in(environment.served());
    // What is thrown may be tried again under its key. A process may have taken part of its input.
    const bool was_refused =
        !cut && (refusal.code() == Code::busy || refusal.code() == Code::invalid_argument);
    const bool is_upload =
        plan.operation == WriteFile::about.name || plan.operation == ImportArchive::about.name;
    if ((cut && is_upload) || (was_stopped && refusal.code() == Code::unavailable) ||
        (was_refused && plan.operation != WriteToProcess::about.name)) {
      throw std::move(refusal);
    }
    return error_response(refusal);
  }
}

void carry_out(const Backing& backing, Exchange& exchange, Plan plan) {
  Delivery delivery{exchange, plan.form,
                    plan.operation == ExportArchive::about.name ? tar_type : bytes_type};
  Response response;
  try {
    response = backing.idempotency.once(exchange, plan.body,
                                        [&] { return run(backing, exchange, plan, delivery); });
  } catch (...) {
    response = error_response(current_refusal());
  }
  delivery.finish(response);
}

void transfer(const Backing& backing, Exchange& exchange, const About& out, const About& in,
              json::object defaults) {
  const bool is_upload = exchange.head().method == "PUT";
  if (is_upload && exchange.head().media_type() == "multipart/form-data") {
    throw Error{Code::invalid_argument, "send the bytes themselves, as curl -T does, not a form"};
  }
  for (const char* name : {"content-range", "content-encoding", "if-match", "if-none-match"}) {
    if (is_upload && !exchange.head().header(name).empty()) {
      throw Error{Code::invalid_argument, std::string{"an upload cannot honour the header "} +
                                              name + "; there are &mode=append and &mode=create"};
    }
  }
  carry_out(backing, exchange,
            {.operation = is_upload ? in.name : out.name,
             .body_is_bytes = is_upload,
             .form = is_upload ? Form::json : Form::bytes,
             .defaults = std::move(defaults)});
}

}  // namespace

void call_operation(const Backing& backing, Exchange& exchange) {
  const RequestHead& head = exchange.head();
  Plan plan{.operation = head.segments.at(3)};
  const std::string type = head.media_type();
  const std::optional<std::int64_t> arguments_size =
      size_in_header(head, "envhost-arguments-length");
  plan.body_is_bytes =
      arguments_size || type == bytes_type || type == tar_type || type == "application/gzip";
  if (!plan.body_is_bytes || arguments_size) {
    plan.body = exchange.read_body(arguments_size);
  }
  if (head.accepts(events_type)) {
    plan.form = Form::events;
  } else if (plan.operation == ExportArchive::about.name ||
             (head.accepts(bytes_type) && !head.accepts(json_type))) {
    plan.form = Form::bytes;
  }
  carry_out(backing, exchange, std::move(plan));
}

void transfer_file(const Backing& backing, Exchange& exchange) {
  transfer(backing, exchange, ReadFile::about, WriteFile::about, {});
}

void transfer_archive(const Backing& backing, Exchange& exchange) {
  transfer(backing, exchange, ExportArchive::about, ImportArchive::about, {{"path", "."}});
}

}  // namespace envhost::host::http
