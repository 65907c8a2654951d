#include "cloud/envd.hpp"

#include <zlib.h>

#include <charconv>
#include <envhost/base64.hpp>

#include "cloud/connect_frames.hpp"
#include "cloud/control_plane.hpp"
#include "http/status.hpp"
#include "text/random_id.hpp"

namespace envhost::e2b {
namespace {

using Kind = ProcessEvent::Kind;

using http_client::Response;

constexpr std::int64_t ping_seconds = 10;
constexpr std::int64_t dead_after_ms = 25'000;
constexpr std::size_t max_error_body_bytes = 64 * limits::kib;

// The proxy in front of envd answers 502 both for a missing sandbox and for its own failures.
bool says_gone(const Response& response) {
  return response.status == 502 && response.body.find("was not found") != std::string::npos;
}

// Every request to envd is safe to repeat. The proxy says 409 while a sandbox changes its state.
bool is_transient(const Response& response) {
  const bool is_retryable = response.status == 500 || response.status == 409;
  return (is_retryable || http_client::invites_retry(response)) && !says_gone(response);
}

json::object selector(std::int64_t pid) { return {{"process", json::object{{"pid", pid}}}}; }

// Protobuf's JSON omits a field that is zero, so a missing exit code means 0.
std::optional<ProcessEvent> event_in(const json::value& message) {
  const json::value& event = value_at(message, {"event"});
  if (const json::value& data = value_at(event, {"data"}); data.is_object()) {
    const bool is_error = data.get_object().contains("stderr");
    return ProcessEvent{is_error ? Kind::error_output : Kind::output, 0,
                        base64::decode(string_at(data, {is_error ? "stderr" : "stdout"}))};
  }
  if (const json::value& start = value_at(event, {"start"}); start.is_object()) {
    return ProcessEvent{Kind::start, number_at(start, {"pid"})};
  }
  if (const json::value& end = value_at(event, {"end"}); end.is_object()) {
    return ProcessEvent{Kind::end, number_at(end, {"exitCode"})};
  }
  return value_at(event, {"keepalive"}).is_object() ? std::optional{ProcessEvent{Kind::keepalive}}
                                                    : std::nullopt;
}

void throw_if_refused(const json::value& last_message, const std::string& token) {
  static const std::map<std::string_view, Code> lasting{
      {"not_found", Code::not_found},
      {"invalid_argument", Code::invalid_argument},
      {"unauthenticated", Code::permission_denied},
      {"permission_denied", Code::permission_denied},
      {"unimplemented", Code::unsupported}};
  if (const json::value& error = value_at(last_message, {"error"}); error.is_object()) {
    const std::string message = quoted_without(token, string_at(error, {"message"}));
    const auto code = lasting.find(string_at(error, {"code"}));
    if (code == lasting.end()) {
      throw StreamBroken{message};
    }
    throw Error{code->second, "the sandbox would not run a process: " + message};
  }
}

std::string gzipped(std::string_view bytes) {
  constexpr int with_gzip_header = 16;
  z_stream stream{};
  // Level 1 is used, since higher levels take more time than their smaller output saves.
  if (deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + with_gzip_header, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc{};
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner{&stream, deflateEnd};
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) {
    throw Error{Code::internal, "cannot compress the guest"};
  }
  packed.resize(stream.total_out);
  return packed;
}

std::string form_with(std::string_view bytes, const std::string& boundary) {
  return "--" + boundary +
         "\r\nContent-Disposition: form-data; name=\"file\"; filename=\"file\"\r\n"
         "Content-Type: application/octet-stream\r\n\r\n" +
         std::string{bytes} + "\r\n--" + boundary + "--\r\n";
}

}  // namespace

void Envd::start(const Script& script, const Listener& listener, int cancel_fd) {
  json::array arguments{"-c", script.text, "envhost"};
  for (const std::string& argument : script.arguments) {
    arguments.emplace_back(argument);
  }
  // A user's home may be missing.
  const json::object process{{"cmd", "/bin/sh"}, {"args", arguments}, {"cwd", "/"}};
  stream("Start", {{"process", process}, {"stdin", script.has_input}}, script.user, listener,
         cancel_fd);
}

void Envd::follow(std::int64_t pid, const Listener& listener, int cancel_fd) {
  stream("Connect", selector(pid), "", listener, cancel_fd);
}

// No Connect-Timeout-Ms header is sent, since envd would kill the process at that timeout.
void Envd::stream(const char* method, const json::object& message, const std::string& user,
                  const Listener& listener, int cancel_fd) {
  const std::string body = encode(ConnectFrame{.text = to_text(message)});
  http_client::Request request =
      post(std::string{"/process.Process/"} + method, "application/connect+json", body, cancel_fd);
  request.headers.emplace_back("Keepalive-Ping-Interval", std::to_string(ping_seconds));
  if (const std::string name = name_for(user); !name.empty()) {
    request.headers.emplace_back("Authorization", "Basic " + base64::encode(name + ':'));
  }
  request.max_silence_ms = dead_after_ms;

  Response answer;
  ConnectDecoder decoder;
  bool has_ended = false;
  request.on_head = [&](const Response& head) { answer = head; };
  request.on_body = [&](std::string_view bytes) {
    if (!answer.succeeded()) {
      return answer.body.append(bytes).size() < max_error_body_bytes ? http_client::Wanted::more
                                                                     : http_client::Wanted::enough;
    }
    decoder.feed(bytes);
    while (const std::optional<ConnectFrame> frame = decoder.next()) {
      const json::value content = parse_or_null(frame->text);
      if (frame->is_last && !has_ended) {
        throw_if_refused(content, access_.token);
      } else if (const std::optional<ProcessEvent> event = event_in(content)) {
        has_ended = has_ended || event->kind == Kind::end;
        listener(*event);
      }
    }
    return http_client::Wanted::more;
  };
  std::string reason = "its stream ended early";
  try {
    client_.send(request);
  } catch (const http_client::Failure& failure) {
    if (failure.cause() == http_client::Failure::Cause::certificate) {
      throw Error{Code::unavailable, "cannot trust " + access_.url + ": " + failure.what()};
    }
    reason = failure.what();
  }
  if (answer.status != 0 && !answer.succeeded()) {
    if (is_transient(answer)) {
      throw StreamBroken{describe_failure(answer, access_.token),
                         http_client::retry_after_ms(answer)};
    }
    throw refusal(answer, "run a process");
  }
  if (!has_ended) {
    throw StreamBroken{reason};
  }
}

void Envd::send_input(std::int64_t pid, std::string_view bytes, int cancel_fd) {
  json::object message = selector(pid);
  message["input"] = json::object{{"stdin", base64::encode(bytes)}};
  const std::string body = json::serialize(message);
  send(post("/process.Process/SendInput", "application/json", body, cancel_fd),
       {.attempt_ms = 25'000, .most_answers = 30, .most_failures = 30}, "take input");
}

void Envd::close_input(std::int64_t pid) {
  const std::string body = to_text(selector(pid));
  try {
    if (!skips_close_input_) {
      send(post("/process.Process/CloseStdin", "application/json", body, -1),
           {.within_ms = 0, .attempt_ms = 2000}, "close an input");
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the process has its own time limit
  }
}

http_client::Request Envd::post(const std::string& path, const std::string& type,
                                std::string_view body, int cancel_fd) const {
  http_client::Request request{.method = "POST",
                               .url = access_.url + path,
                               .headers = {{"Content-Type", type},
                                           {"Connect-Protocol-Version", "1"},
                                           {"E2b-Sandbox-Id", access_.id},
                                           {"E2b-Sandbox-Port", "49983"}},
                               .body = body,
                               .cancel_fd = cancel_fd};
  if (!access_.token.empty()) {
    request.headers.emplace_back("X-Access-Token", access_.token);
  }
  return request;
}

void Envd::send(http_client::Request request, http_client::Retries retries,
                const std::string& attempt) {
  retries.wanted = is_transient;
  try {
    if (const Response response = send_with_retries(client_, std::move(request), retries);
        !response.succeeded()) {
      throw refusal(response, attempt);
    }
  } catch (const http_client::Failure& failure) {
    throw StreamBroken{failure.what()};
  }
}

Error Envd::refusal(const Response& response, const std::string& attempt) const {
  return {is_transient(response) && response.status != 429
              ? Code::unavailable
              : http_client::code_of_refusal(response.status),
          "the sandbox " + access_.id + " would not " + attempt + ": " +
              describe_failure(response, access_.token)};
}

bool Envd::is_at_least(std::array<int, 3> version) const {
  std::array<int, 3> own{};
  std::string_view rest = access_.envd_version;
  for (int& part : own) {
    std::from_chars(rest.begin(), rest.end(), part);
    rest.remove_prefix(std::min(rest.find('.'), rest.size() - 1) + 1);
  }
  return own >= version;
}

// An old envd has no default user.
std::string Envd::name_for(const std::string& user) const {
  return user.empty() && !is_at_least({0, 4, 0}) ? "user" : user;
}

// An envd before 0.5.7 gets a multipart form, and a later one a gzipped body.
void Envd::upload(const std::string& path, std::string_view bytes, const std::string& user,
                  int cancel_fd) {
  std::string route = "/files?path=" + http_client::url_escaped(path);
  if (const std::string name = name_for(user); !name.empty()) {
    route += "&username=" + http_client::url_escaped(name);
  }
  const bool takes_gzip = is_at_least({0, 5, 7});
  const std::string boundary = random_id(32);
  const std::string body = takes_gzip ? gzipped(bytes) : form_with(bytes, boundary);
  http_client::Request request = post(
      route, takes_gzip ? "application/octet-stream" : "multipart/form-data; boundary=" + boundary,
      body, cancel_fd);
  if (takes_gzip) {
    request.headers.emplace_back("Content-Encoding", "gzip");
  }
  send(std::move(request), {.attempt_ms = 300'000}, "take the file " + path);
}

}  // namespace envhost::e2b
