// The routes that run an operation, with its arguments and bytes taken from the request.
#include <envhost/base64.hpp>
#include <envhost/operations/archives.hpp>
#include <envhost/operations/processes.hpp>
#include <envhost/utf8.hpp>

#include "server/api/api.hpp"
#include "server/http/exchange.hpp"
#include "server/http/idempotency.hpp"
#include "server/http/responder.hpp"

namespace envhost::server::http {
namespace {

// Sends an operation's output and result to the client as JSON, as events or as raw bytes.
class ResultWriter final : public Sink {
 public:
  enum class Format : std::uint8_t { json, events, bytes };

  // Throws invalid_argument for a wrong ?output=.
  ResultWriter(Exchange& exchange, Format format, std::string_view bytes_media_type)
      : exchange_{exchange}, format_{format}, bytes_media_type_{bytes_media_type} {
    static const std::map<std::string_view, Output> outputs{
        {"text", Output::text}, {"base64", Output::base64}, {"none", Output::none}};
    if (exchange.head().query.contains("output")) {
      const auto found = outputs.find(exchange.head().parameter("output"));
      if (found == outputs.end()) {
        throw Error{Code::invalid_argument, "\"output\" must be text, base64 or none"};
      }
      output_ = format == Format::events ? found->second : output_;
    }
  }

  // Null if the client wants the result alone.
  Sink* sink() { return format_ != Format::json && output_ != Output::none ? this : nullptr; }
  // Call this just before the operation starts.
  void begin() {
    if (format_ == Format::events) {
      exchange_.responder().plan_stream(event_stream_plan());
    } else if (format_ == Format::bytes) {
      exchange_.responder().plan_stream({.head = {.content_type = std::string{bytes_media_type_}}});
    }
  }

  void write(Channel channel, std::string_view bytes) override {
    std::string event;
    if (format_ == Format::events) {
      event = channel == Channel::event ? event_text("progress", to_text(parse_object(bytes)))
                                        : output_event(channel, bytes, false);
      bytes = event;
    }
    try {
      if (!bytes.empty() && (format_ == Format::events || channel == Channel::data)) {
        exchange_.responder().write(bytes);
      }
    } catch (const Error&) {
      if (!Idempotency::applies_to(exchange_)) {
        throw;
      }
    }
  }

  [[nodiscard]] Response response_to(const Result& result) const {
    if (format_ == Format::bytes) {
      return {200, std::string{bytes_type}};
    }
    // A plugin's own JSON may have line breaks and broken characters.
    std::string text{result.text()};
    utf8::repair(text);
    std::erase_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
    return {200, std::string{json_type}, std::move(text)};
  }

  void finish(const Response& response) {
    Responder& responder = exchange_.responder();
    const bool failed = response.status >= 400;
    const bool is_replay = !response.headers.empty() && !failed;
    if (format_ == Format::json || (failed && responder.withdraw_stream()) ||
        (is_replay && format_ == Format::bytes)) {
      exchange_.send(response);
    } else if (format_ == Format::events) {
      if (is_replay) {
        responder.plan_stream(event_stream_plan(response.headers));
      }
      responder.finish_stream(output_event(Channel::data, {}, true) +
                              output_event(Channel::stderr_data, {}, true) +
                              event_text(failed ? "error" : "result", response.body));
    } else if (!failed) {
      responder.finish_stream();
    }
  }

 private:
  enum class Output : std::uint8_t { text, base64, none };

  // Returns an empty text if there is nothing to send yet.
  std::string output_event(Channel channel, std::string_view bytes, bool is_last) {
    const char* name = channel == Channel::data ? "stdout" : "stderr";
    if (output_ == Output::base64) {
      return bytes.empty() ? ""
                           : event_text(name, R"({"base64":")" + base64::encode(bytes) + "\"}");
    }
    utf8::Decoder& decoder = decoders_.at(channel == Channel::data ? 0 : 1);
    const std::string text = is_last ? decoder.finish() : decoder.feed(bytes);
    return text.empty() ? "" : event_text(name, to_text(json::object{{"text", text}}));
  }

  Exchange& exchange_;
  Format format_;
  std::string_view bytes_media_type_;
  Output output_ = Output::text;
  std::array<utf8::Decoder, 2> decoders_;
};

using Format = ResultWriter::Format;

struct CallPlan {
  std::string_view operation;
  bool body_is_bytes = false;
  Format format = Format::json;
  json::object defaults{};
  std::string body{};  // the arguments as JSON

  [[nodiscard]] bool is_upload() const {
    return operation == WriteFile::about.name || operation == ImportArchive::about.name;
  }
  [[nodiscard]] Exchange::Body body_kind() const {
    if (format == Format::events) {
      return Exchange::Body::interactive;
    }
    return is_upload() ? Exchange::Body::upload : Exchange::Body::input;
  }
};

const Description& find_operation(Environment& environment, std::string_view name) {
  const Description* operation = environment.find(name);
  try {
    if (operation == nullptr) {
      environment.call({.operation = name});  // throws the usual "no such operation" error
    }
  } catch (const Error& error) {
    throw HttpError{404, error.code(), error.what()};
  }
  return *operation;
}

// A query has only text, so the schema decides which values are numbers or booleans.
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

// Streamed bytes are appended to the `content` or `input` argument, so that defaults to empty.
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

Response run(const RouteContext& context, Exchange& exchange, CallPlan& plan,
             ResultWriter& writer) {
  const RequestHead& head = exchange.head();
  const auto environment = context.use(exchange);
  const Description& operation = find_operation(*environment, plan.operation);
  host::Request request{.operation = plan.operation,
                        .arguments = object_in(std::exchange(plan.body, {})),
                        .context = {.output_limit = size_in_header(head, "envhost-output-limit")},
                        .output = writer.sink(),
                        .cancel_fd = Idempotency::cancel_fd(exchange)};
  if (const std::string_view name = head.header("envhost-read-set"); !name.empty()) {
    request.context.read_set = name;
  }
  add_query(request.arguments, head, operation);
  exchange.access().check_call(plan.operation, request.arguments);
  request.arguments.insert(plan.defaults.begin(), plan.defaults.end());
  if (plan.format == Format::bytes &&
      object_at(operation.input_schema, "properties").contains("raw")) {
    request.arguments["raw"] = true;
  }
  if (plan.format == Format::bytes && !operation.gives_bytes) {
    throw Error{Code::invalid_argument, operation.name + " gives no bytes; accept JSON instead"};
  }
  if (plan.body_is_bytes) {
    if (!operation.takes_bytes) {
      throw Error{Code::invalid_argument, operation.name + " takes no bytes; send it JSON"};
    }
    add_empty_text(request.arguments, operation);
    request.input = &exchange.stream_body(plan.body_kind());
  }
  writer.begin();
  const bool was_stopped = environment.served().is_stopped();
  try {
    return writer.response_to(environment->call(std::move(request)));
  } catch (...) {
    const std::optional<HttpError>& cut = exchange.body_failure();
    HttpError failure = cut ? *cut : http_error_in(environment.served());
    // A thrown error frees the Idempotency-Key for a retry, while a returned one is replayed.
    // write_to_process is not retried when refused, since the process may have taken some input.
    const bool was_refused =
        !cut && (failure.code() == Code::busy || failure.code() == Code::invalid_argument);
    if ((cut && plan.is_upload()) || (was_stopped && failure.code() == Code::unavailable) ||
        (was_refused && plan.operation != WriteToProcess::about.name)) {
      throw std::move(failure);
    }
    return error_response(failure);
  }
}

void run_and_respond(const RouteContext& context, Exchange& exchange, CallPlan plan) {
  ResultWriter writer{exchange, plan.format,
                      plan.operation == ExportArchive::about.name ? tar_type : bytes_type};
  Response response;
  try {
    response = context.idempotency.once(exchange, plan.body,
                                        [&] { return run(context, exchange, plan, writer); });
  } catch (...) {
    response = error_response(current_http_error());
  }
  writer.finish(response);
}

void transfer(const RouteContext& context, Exchange& exchange, const About& out, const About& in,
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
  run_and_respond(context, exchange,
                  {.operation = is_upload ? in.name : out.name,
                   .body_is_bytes = is_upload,
                   .format = is_upload ? Format::json : Format::bytes,
                   .defaults = std::move(defaults)});
}

}  // namespace

void call_operation(const RouteContext& context, Exchange& exchange) {
  const RequestHead& head = exchange.head();
  CallPlan plan{.operation = head.segments.at(3)};
  const std::string type = head.media_type();
  const std::optional<std::int64_t> arguments_size =
      size_in_header(head, "envhost-arguments-length");
  plan.body_is_bytes =
      arguments_size || type == bytes_type || type == tar_type || type == "application/gzip";
  if (!plan.body_is_bytes || arguments_size) {
    plan.body = exchange.read_body(arguments_size);
  }
  if (head.accepts(events_type)) {
    plan.format = Format::events;
  } else if (plan.operation == ExportArchive::about.name ||
             (head.accepts(bytes_type) && !head.accepts(json_type))) {
    plan.format = Format::bytes;
  }
  run_and_respond(context, exchange, std::move(plan));
}

void transfer_file(const RouteContext& context, Exchange& exchange) {
  transfer(context, exchange, ReadFile::about, WriteFile::about, {});
}

void transfer_archive(const RouteContext& context, Exchange& exchange) {
  transfer(context, exchange, ExportArchive::about, ImportArchive::about, {{"path", "."}});
}

}  // namespace envhost::server::http
