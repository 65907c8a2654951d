#include "server/api/delivery.hpp"

#include <envhost/base64.hpp>

#include "server/http/event_stream.hpp"
#include "server/http/idempotency.hpp"

namespace envhost::host::http {

Delivery::Delivery(Exchange& exchange, Form form, std::string_view bytes_media_type)
    : exchange_{exchange}, form_{form}, bytes_media_type_{bytes_media_type} {
  static const std::map<std::string_view, Output> outputs{
      {"text", Output::text}, {"base64", Output::base64}, {"none", Output::none}};
  if (exchange.head().query.contains("output")) {
    const auto found = outputs.find(exchange.head().parameter("output"));
    if (found == outputs.end()) {
      throw Error{Code::invalid_argument, "\"output\" must be text, base64 or none"};
    }
    output_ = form == Form::events ? found->second : output_;
  }
}

void Delivery::begin() {
  if (form_ == Form::events) {
    exchange_.responder().plan_stream(event_stream_plan());
  } else if (form_ == Form::bytes) {
    exchange_.responder().plan_stream({.head = {.content_type = std::string{bytes_media_type_}}});
  }
}

// Empty if there is nothing to tell yet.
std::string Delivery::output_event(Channel channel, std::string_view bytes, bool is_last) {
  const char* name = channel == Channel::data ? "stdout" : "stderr";
  if (output_ == Output::base64) {
    return bytes.empty() ? "" : event_text(name, R"({"base64":")" + base64::encode(bytes) + "\"}");
  }
  utf8::Decoder& decoder = decoders_.at(channel == Channel::data ? 0 : 1);
  const std::string text = is_last ? decoder.finish() : decoder.feed(bytes);
  return text.empty() ? "" : event_text(name, to_text(json::object{{"text", text}}));
}

void Delivery::write(Channel channel, std::string_view bytes) {
  std::string event;
  if (form_ == Form::events) {
    event = channel == Channel::event ? event_text("progress", to_text(parse_object(bytes)))
                                      : output_event(channel, bytes, false);
    bytes = event;
  }
  try {
    if (!bytes.empty() && (form_ == Form::events || channel == Channel::data)) {
      exchange_.responder().write(bytes);
    }
  } catch (const Error&) {
    if (!Idempotency::applies_to(exchange_)) {
      throw;
    }
  }
}

Response Delivery::response_to(const Result& result) const {
  if (form_ == Form::bytes) {
    return {200, std::string{bytes_type}};
  }
  // A plugin's own JSON may have line breaks and broken characters.
  std::string text{result.text()};
  utf8::repair(text);
  std::erase_if(text, [](char letter) { return letter == '\n' || letter == '\r'; });
  return {200, std::string{json_type}, std::move(text)};
}

void Delivery::finish(const Response& response) {
  Responder& responder = exchange_.responder();
  const bool failed = response.status >= 400;
  const bool is_replay = !response.headers.empty() && !failed;
  if (form_ == Form::json || (failed && responder.withdraw_stream()) ||
      (is_replay && form_ == Form::bytes)) {
    exchange_.send(response);
  } else if (form_ == Form::events) {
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

}  // namespace envhost::host::http
