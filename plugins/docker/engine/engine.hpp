// The Docker Engine API.
#pragma once

#include <functional>
#include <mutex>

#include "engine/client_config.hpp"
#include "http/client.hpp"
#include "text/json_path.hpp"

namespace envhost::docker {

using http_client::url_escaped;

struct Request {
  const char* method;
  std::string path{};  // without the API version's prefix
  std::string body{};
  http_client::Headers headers{};  // a body is JSON unless these name another type
  std::optional<std::int64_t> timeout_ms = 120'000;
  // If set, receives a successful response's body as it arrives, and Response::body stays empty.
  std::function<void(std::string_view)> on_data{};
  Source* source = nullptr;  // streamed after `body`
};

struct Response {
  int status = 0;
  std::string body;
  std::string api_version;

  [[nodiscard]] bool ok() const { return status / 100 == 2 || status == 304; }
  // Throws if the body is not JSON. The engine may write an empty list as null.
  [[nodiscard]] json::value json() const;
  // The engine's own words for a failure.
  [[nodiscard]] std::string message() const;
  // Throws "cannot ATTEMPT: message" unless it is a success.
  const Response& check(const std::string& attempt) const;  // NOLINT(modernize-use-nodiscard)
};

struct EngineFeatures {
  bool is_podman = false;
  bool root_is_host_user = false;  // in mounted folders, as when it is rootless or Docker Desktop
  bool remaps_users = false;       // no user in a container is one of the host's
  bool has_selinux = false;
};

// Safe from many threads.
class Engine {
 public:
  explicit Engine(Endpoint endpoint) : endpoint_{std::move(endpoint)} {}

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  // Throws only if no answer came, or the engine shares no API version with us.
  Response send(const Request& request, int cancel_fd = -1);
  // Prefixes `path` with the newest API version that both sides know.
  std::string versioned(const std::string& path, int cancel_fd);
  EngineFeatures features(int cancel_fd);

 private:
  [[nodiscard]] Response exchange(const Request& request, const std::string& path,
                                  int cancel_fd) const;

  Endpoint endpoint_;
  std::mutex mutex_;
  std::string version_;
};

}  // namespace envhost::docker
