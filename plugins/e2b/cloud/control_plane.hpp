// E2B's REST API, which creates, pauses and kills sandboxes.
#pragma once

#include <boost/algorithm/string/replace.hpp>

#include "http/client.hpp"
#include "http/retry.hpp"
#include "settings.hpp"
#include "text/json_path.hpp"

namespace envhost::e2b {

// How to reach a running sandbox.
struct SandboxAccess {
  std::string id;
  std::string url;
  std::string token;
  std::string envd_version;
};

enum class SandboxState : std::uint8_t { running, paused, gone };

// Safe from many threads.
class ControlPlane {
 public:
  explicit ControlPlane(const Settings& settings);

  [[nodiscard]] const std::string& url() const { return url_; }

  SandboxAccess create(int cancel_fd);
  // Resumes the sandbox if it is paused. Returns nothing if it is gone.
  std::optional<SandboxAccess> connect(const std::string& id, int cancel_fd);
  // Retries only briefly, since a failing call is waiting for this diagnosis.
  SandboxState state_of(const std::string& id);
  // Extends the sandbox's timeout, and never shortens it.
  void refresh(const std::string& id, std::int64_t seconds, int cancel_fd);
  // Both succeed if the sandbox is in that state already, or is gone.
  void pause(const std::string& id, int cancel_fd);
  void kill(const std::string& id, int cancel_fd);

 private:
  http_client::Response send(http_client::Request request,
                             const http_client::Retries& retries = {});
  http_client::Response post_v2_or_v1(const std::string& path, json::object body, int cancel_fd);
  void check(const http_client::Response& response, const std::string& attempt) const;
  [[nodiscard]] SandboxAccess access_in(const http_client::Response& response) const;
  [[nodiscard]] std::string envd_url(const std::string& id, std::string domain) const;

  const Settings& settings_;
  std::string key_;
  std::optional<std::string> domain_;
  std::string url_;
  std::optional<std::string> sandbox_url_;
  http_client::Client client_;
};

// Ids must be checked because they become parts of paths and host names.
bool is_sandbox_id(std::string_view text);

// Quotes `text` with the secret masked, since a server may repeat the secret that it was sent.
inline std::string quoted_without(const std::string& secret, std::string text) {
  if (!secret.empty()) {
    boost::replace_all(text, secret, "...");
  }
  return in_quotes(text);
}

inline std::string describe_failure(const http_client::Response& response,
                                    const std::string& secret) {
  const std::string message = string_at(parse_or_null(response.body), {"message"});
  return "status " + std::to_string(response.status) +
         (message.empty() ? "" : ", " + quoted_without(secret, message));
}

}  // namespace envhost::e2b
