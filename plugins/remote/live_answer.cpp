#include "live_answer.hpp"

#include <envhost/base64.hpp>

#include "http/event_stream.hpp"

namespace envhost::remote {
namespace {

using http_client::Wanted;

constexpr std::size_t max_refusal_bytes = limits::mib;
// A result, and the name of its field.
constexpr std::size_t max_event_bytes = limits::message_bytes + limits::kib;

void pass_on(Sink& output, std::string_view type, std::string_view data) {
  if (type == "progress") {
    output.write(Channel::event, data);
  } else if (type == "stdout" || type == "stderr") {
    output.write(type == "stdout" ? Channel::data : Channel::stderr_data,
                 base64::decode(std::string{text_at(parse_object(data), "base64")}));
  }
}

}  // namespace

Result live_answer(Server& server, http_client::Request request, Sink* output) {
  std::optional<Result> result;
  http_client::EventStream events{
      [&](std::string_view type, std::string data) {
        if (type == "result") {
          result = Result::owning(std::move(data));
        } else if (type == "error") {
          throw error_in(data).value_or(Error{Code::internal, server.name() + " gave no reason"});
        } else if (output != nullptr) {
          pass_on(*output, type, data);
        }
      },
      max_event_bytes};

  bool is_live = false;
  std::string refusal;
  const bool has_upload = request.source != nullptr;
  request.url += output != nullptr ? "?output=base64" : "?output=none";
  request.headers.emplace_back("Accept", "text/event-stream");
  request.on_head = [&](const http_client::Response& head) {
    is_live = head.succeeded() && head.header("content-type").starts_with("text/event-stream");
  };
  request.on_body = [&](std::string_view bytes) {
    if (!is_live) {
      refusal += bytes;
      return refusal.size() > max_refusal_bytes ? Wanted::enough : Wanted::more;
    }
    events.feed(bytes);
    // A command may end long before its input does.
    return result && has_upload ? Wanted::enough : Wanted::more;
  };

  http_client::Response response = server.send(std::move(request));
  if (!is_live) {
    response.body = std::move(refusal);
    return server.result_of(std::move(response));
  }
  if (!result) {
    throw lost_answer(server.name() + " ended its answer without a result");
  }
  return std::move(*result);
}

}  // namespace envhost::remote
