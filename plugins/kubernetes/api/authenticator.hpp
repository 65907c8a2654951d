// Gets a credential for a kubeconfig's user, and caches it until it expires or is refused.
//
// A credential plugin can be slow, so one thread renews while the others wait for its result. A
// client certificate belongs to a connection, so a new certificate gets a new HTTP client. Sessions
// are immutable and shared, which lets requests under way finish with the old one.
#pragma once

#include <chrono>
#include <condition_variable>
#include <optional>
#include <string>

#include "api/kubeconfig.hpp"

namespace envhost::kubernetes {

// Proves who the user is. No part of a credential may appear in a message.
struct Credential {
  std::string authorization{};  // the header's value
  std::string certificate_pem{};
  std::string key_pem{};
  std::optional<std::chrono::system_clock::time_point> expiry{};
};

// The program that a kubeconfig's `exec` names, which prints a credential.
class CredentialPlugin {
 public:
  // Checks the settings, and runs nothing.
  CredentialPlugin(const KubeContext& context, const Endpoint& endpoint);

  [[nodiscard]] Credential run(int cancel_fd, std::int64_t within_ms = 120'000) const;

 private:
  [[nodiscard]] Credential read(std::string_view printed) const;
  [[nodiscard]] Error failure(const std::string& what) const;

  KubeconfigEntry settings_;
  std::vector<std::string> argv_;
  std::vector<std::string> environment_;
};

// A credential, ready for use.
struct Session {
  Credential credential;
  http_client::Headers headers;
  std::shared_ptr<http_client::Client> client;  // its connections present the client certificate
};

// Safe from many threads.
class Authenticator {
 public:
  // Checks the settings, and runs no plugin.
  Authenticator(const KubeContext& context, Endpoint endpoint);

  // Returns the cached session, or a new one if that has expired or is `refused`.
  std::shared_ptr<const Session> session(int cancel_fd, const Session* refused = nullptr);

 private:
  [[nodiscard]] std::shared_ptr<const Session> renew(const Session* last, int cancel_fd) const;

  KubeconfigEntry user_;
  Endpoint endpoint_;
  http_client::Headers impersonation_;
  std::optional<CredentialPlugin> plugin_;

  std::mutex mutex_;
  std::condition_variable renewed_;
  bool is_renewing_ = false;
  std::shared_ptr<const Session> current_;
  std::optional<Error> failure_;  // of the last renewal
};

}  // namespace envhost::kubernetes
