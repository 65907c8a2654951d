// A kubeconfig's user: gets a credential, and keeps it for as long as it is good.
#pragma once

#include <condition_variable>

#include "api/credential_plugin.hpp"

namespace envhost::kubernetes {

// A credential, ready for use.
struct Session {
  Credential credential;
  http_client::Headers headers;
  std::shared_ptr<http_client::Client> client;  // its connections have shown the certificate
};

// Safe from many threads.
class SignIn {
 public:
  // Checks the settings, and runs no plugin.
  SignIn(const KubeContext& context, Endpoint endpoint);

  // It is a new one if the last has expired, or is `refused`.
  std::shared_ptr<const Session> session(int cancel_fd, const Session* refused = nullptr);

 private:
  [[nodiscard]] std::shared_ptr<const Session> renew(const Session* last, int cancel_fd) const;

  Entry user_;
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
