// envd, the daemon in each sandbox: its process calls and its upload.
#pragma once

#include "cloud/control_plane.hpp"

namespace envhost::e2b {

struct ProcessEvent {
  enum class Kind : std::uint8_t { start, output, error_output, keepalive, end };

  Kind kind;
  std::int64_t number = 0;  // the pid or the exit code
  std::string bytes{};
};

// A stream broke before its process ended. Another try may work.
class StreamBroken : public Error {
 public:
  explicit StreamBroken(const std::string& reason, std::optional<std::int64_t> retry_after_ms = {})
      : Error{Code::unavailable, "lost the connection to the sandbox: " + reason},
        retry_after_ms_{retry_after_ms} {}

  [[nodiscard]] std::optional<std::int64_t> retry_after_ms() const { return retry_after_ms_; }

 private:
  std::optional<std::int64_t> retry_after_ms_;
};

// A shell script and its arguments.
struct Script {
  std::string text;
  std::vector<std::string> arguments{};
  std::string user{};  // empty for the default user
  bool has_input = false;
};

// Safe from many threads.
class Envd {
 public:
  using Listener = std::function<void(const ProcessEvent&)>;

  explicit Envd(SandboxAccess access) : access_{std::move(access)} {}

  [[nodiscard]] const std::string& sandbox_id() const { return access_.id; }

  // Both return when the process ends. Output is lost while neither call is listening.
  void start(const Script& script, const Listener& listener, int cancel_fd);
  void follow(std::int64_t pid, const Listener& listener, int cancel_fd);

  // The bytes may arrive more than once.
  void send_input(std::int64_t pid, std::string_view bytes, int cancel_fd);
  // Makes one short attempt, and ignores a failure.
  void close_input(std::int64_t pid);
  // Makes close_input do nothing, which saves a round trip when the sandbox is about to be killed.
  void skip_close_input() { skips_close_input_ = true; }

  void upload(const std::string& path, std::string_view bytes, const std::string& user,
              int cancel_fd);

 private:
  void stream(const char* method, const json::object& message, const std::string& user,
              const Listener& listener, int cancel_fd);
  [[nodiscard]] http_client::Request post(const std::string& path, const std::string& type,
                                          std::string_view body, int cancel_fd) const;
  void send(http_client::Request request, http_client::Retries retries, const std::string& attempt);
  [[nodiscard]] Error refusal(const http_client::Response& response,
                              const std::string& attempt) const;
  [[nodiscard]] bool is_at_least(std::array<int, 3> version) const;
  [[nodiscard]] std::string name_for(const std::string& user) const;

  SandboxAccess access_;
  std::atomic<bool> skips_close_input_{false};
  http_client::Client client_{{.reuse_within_seconds = 120}};
};

}  // namespace envhost::e2b
