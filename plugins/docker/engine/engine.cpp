#include "engine/engine.hpp"

#include <envhost/limits.hpp>
#include <map>

#include "engine/client_config.hpp"
#include "engine/transfer.hpp"

namespace envhost::docker {
namespace {

using Version = std::pair<int, int>;

constexpr Version oldest_known{1, 40};
constexpr Version newest_known{1, 52};
constexpr std::size_t largest_answer = 64 * limits::mib;
constexpr std::int64_t ping_ms = 20'000;

Version version_in(const std::string& text) {
  char* end = nullptr;
  const long major = std::strtol(text.c_str(), &end, 10);
  return {major, *end == '.' ? std::strtol(end + 1, nullptr, 10) : 0};
}

// Gathers an answer. No exception may pass through libcurl.
struct Receiver {
  const Request& request;
  const Transfer& transfer;
  Response response{};
  std::optional<Error> failure{};

  static std::size_t take(char* data, std::size_t /*one*/, std::size_t size,
                          void* opaque) noexcept {
    auto& self = *static_cast<Receiver*>(opaque);
    try {
      curl_easy_getinfo(self.transfer.handle(), CURLINFO_RESPONSE_CODE, &self.response.status);
      if (self.request.on_data && self.response.ok()) {
        self.request.on_data({data, size});
      } else if (self.response.body.append(data, size).size() > largest_answer) {
        throw Error{Code::too_large, "the Docker engine's answer is over 64 MiB"};
      }
      return size;
    } catch (...) {
      self.failure = current_error();
      return 0;
    }
  }
};

}  // namespace

std::string Response::message() const {
  std::string text = string_at(json(), {"message"});
  text = text.empty() ? body.substr(0, 500) : text;
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.empty() ? "the engine answered with status " + std::to_string(status) : text;
}

const Response& Response::check(const std::string& attempt) const {
  static const std::map<long, Code> codes{{400, Code::invalid_argument},
                                          {401, Code::permission_denied},
                                          {403, Code::permission_denied},
                                          {404, Code::not_found}};
  if (!ok()) {
    const auto code = codes.find(status);
    throw Error{code != codes.end() ? code->second : Code::unavailable,
                "cannot " + attempt + ": " + message()};
  }
  return *this;
}

Response Engine::send(Request request, int cancel_fd) {
  request.path = versioned(request.path, cancel_fd);
  return exchange(request, cancel_fd);
}

std::string Engine::versioned(const std::string& path, int cancel_fd) {
  std::unique_lock lock{mutex_};
  if (version_.empty()) {
    lock.unlock();
    Version version = version_in(variable("DOCKER_API_VERSION").value_or(""));
    if (version.first == 0) {
      const Response ping = exchange({"GET", "/_ping", {}, {}, ping_ms}, cancel_fd);
      version = std::min(version_in(ping.api_version), newest_known);
      if (version.first == 0) {
        ping.check("use " + endpoint_.host);
      }
    }
    if (version < oldest_known) {
      throw Error{Code::unavailable, endpoint_.host + " is not a Docker engine with API 1.40 or " +
                                         "later; upgrade it, or check DOCKER_API_VERSION"};
    }
    lock.lock();
    version_ = "/v" + std::to_string(version.first) + '.' + std::to_string(version.second);
  }
  return version_ + path;
}

bool Engine::is_rootless(int cancel_fd) {
  const json::value info =
      send({"GET", "/info"}, cancel_fd).check("ask the engine about itself").json();
  return contains(to_text(value_at(info, {"SecurityOptions"})), "rootless");
}

Response Engine::exchange(const Request& request, int cancel_fd) const {
  Transfer transfer{endpoint_, request.path};
  const std::string_view method = request.method;
  if (method == "POST" || method == "PUT") {
    transfer.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    transfer.set(CURLOPT_POSTFIELDS, request.body.data());
  }
  transfer.set(CURLOPT_NOBODY, method == "HEAD" ? 1L : 0L);
  transfer.set(CURLOPT_CUSTOMREQUEST, request.method);
  if (std::ranges::none_of(request.headers,
                           [](auto& line) { return line.starts_with("Content-Type"); })) {
    transfer.add_header("Content-Type: application/json");
  }
  for (const std::string& line : request.headers) {
    transfer.add_header(line);
  }
  Receiver receiver{request, transfer};
  transfer.set(CURLOPT_WRITEFUNCTION, Receiver::take);
  transfer.set(CURLOPT_WRITEDATA, &receiver);
  try {
    if (!transfer.perform(request.patience_ms ? after_ms(*request.patience_ms) : Deadline{},
                          cancel_fd)) {
      throw Error{Code::unavailable, "the Docker engine at " + endpoint_.host + " does not answer"};
    }
  } catch (const Error& error) {
    throw Error{receiver.failure.value_or(error)};
  }
  curl_easy_getinfo(transfer.handle(), CURLINFO_RESPONSE_CODE, &receiver.response.status);
  if (curl_header* header = nullptr; curl_easy_header(transfer.handle(), "API-Version", 0,
                                                      CURLH_HEADER, -1, &header) == CURLHE_OK) {
    receiver.response.api_version = header->value;
  }
  return std::move(receiver.response);
}

}  // namespace envhost::docker
