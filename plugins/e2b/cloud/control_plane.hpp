// E2B's REST API, which creates, pauses and kills sandboxes.
#pragma once

#include "http/retry.hpp"
#include "settings.hpp"

namespace envhost::e2b {

// How to reach a running sandbox.
struct Access {
  std::string id;
  std::string url;
  std::string token;
  std::string envd_version;
};

enum class Life : std::uint8_t { running, paused, gone };

// Safe from many threads.
class ControlPlane {
 public:
  explicit ControlPlane(const Settings& settings);

  [[nodiscard]] const std::string& url() const { return url_; }

  Access create(int cancel_fd);
  // Resumes it if it is paused. Empty if it is gone.
  std::optional<Access> connect(const std::string& id, int cancel_fd);
  // Gives up soon, since a failing call waits for it.
  Life life_of(const std::string& id);
  // Only ever lengthens its life.
  void refresh(const std::string& id, std::int64_t seconds, int cancel_fd);
  // These two are content if it is so already, or gone.
  void pause(const std::string& id, int cancel_fd);
  void kill(const std::string& id, int cancel_fd);

 private:
  http_client::Response send(http_client::Request request,
                             const http_client::Retries& retries = {});
  http_client::Response post_new_or_old(const std::string& path, json::object body, int cancel_fd);
  void check(const http_client::Response& response, const std::string& attempt) const;
  [[nodiscard]] Access access_in(const http_client::Response& response) const;
  [[nodiscard]] std::string envd_url(const std::string& id, std::string domain) const;

  const Settings& settings_;
  std::string key_;
  std::optional<std::string> domain_;
  std::string url_;
  std::optional<std::string> sandbox_url_;
  http_client::Client client_;
};

// Ids become parts of paths and host names.
bool is_sandbox_id(std::string_view text);

}  // namespace envhost::e2b
