#include "server.hpp"

#include <envhost/base64.hpp>

#include "http/event_stream.hpp"

namespace envhost::remote {
namespace {

using http_client::Failure;

// The URL is not quoted back: a wrong one may hold a password.
std::string checked_url(std::string url) {
  while (url.ends_with('/')) {
    url.pop_back();
  }
  if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
      url.find_first_of("@?# ") != std::string::npos) {
    throw Error{Code::invalid_argument,
                "the server's URL must be like http://127.0.0.1:7464 or https://HOST, with no "
                "user or query"};
  }
  return url;
}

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

Server::Server(const Settings& settings, const Setup& setup)
    : url_{checked_url(settings.url)},
      token_{settings.token.value_or(setup.secret("ENVHOST_TOKEN").value_or(""))},
      client_{{.ca_file = settings.ca_file.value_or("")}} {}

http_client::Response Server::send(http_client::Request request) {
  request.url = url_ + request.url;
  request.max_body_bytes = limits::message_bytes;
  if (!token_.empty()) {
    request.headers.emplace_back("Authorization", "Bearer " + token_);
  }
  try {
    return client_.send(request);
  } catch (const Failure& failure) {
    throw error_of(failure, request.is_repeatable);
  }
}

Error Server::error_of(const Failure& failure, bool is_repeatable) const {
  std::string message = "cannot talk to " + name() + ": " + failure.what();
  if (failure.cause() == Failure::Cause::unreachable) {
    message += "; start it with envhost serve, or check the URL";
  } else if (failure.cause() == Failure::Cause::certificate) {
    message += "; name the certificate to trust in CURL_CA_BUNDLE or [remote] ca_file";
  } else if (failure.was_sent() && !is_repeatable) {
    return lost_answer(message);
  }
  return {Code::unavailable, message};
}

Document Server::result_of(http_client::Response response) const {
  const bool is_json = response.header("content-type").starts_with("application/json");
  if (response.status == 204 || (response.succeeded() && is_json)) {
    return Document::owning(std::move(response.body));
  }
  if (response.status == 401) {
    throw Error{Code::permission_denied,
                name() + (token_.empty() ? " needs a token" : " refused the token") +
                    "; set ENVHOST_TOKEN, or [remote] token, to the server's"};
  }
  throw error_in(response.body)
      .value_or(Error{Code::unavailable,
                      name() + " gave an answer, with status " + std::to_string(response.status) +
                          ", that is not envhost's; check the URL and any proxy before it"});
}

std::optional<Error> error_in(std::string_view text) {
  boost::system::error_code problem;
  const json::value tree = json::parse(text, problem);
  const json::object* error = tree.if_object();
  if (error == nullptr || text_at(*error, "code").empty()) {
    return {};
  }
  ErrorDetails details;
  FieldReader{*error}.optional("details", details);
  return Error{code_named(text_at(*error, "code")), std::string{text_at(*error, "message")},
               std::move(details)};
}

Result stream_call(Server& server, http_client::Request request, Sink* output) {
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
