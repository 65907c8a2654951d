// The program that a kubeconfig's `exec` names, which prints a credential.
#pragma once

#include "api/credential.hpp"
#include "api/endpoint.hpp"
#include "api/kubeconfig.hpp"

namespace envhost::kubernetes {

class CredentialPlugin {
 public:
  // Checks the settings, and runs nothing.
  CredentialPlugin(const KubeContext& context, const Endpoint& endpoint);

  [[nodiscard]] Credential run(int cancel_fd, std::int64_t within_ms = 120'000) const;

 private:
  [[nodiscard]] Credential read(std::string_view printed) const;
  [[nodiscard]] Error failure(const std::string& what) const;

  Entry settings_;
  std::vector<std::string> argv_;
  std::vector<std::string> environment_;
};

}  // namespace envhost::kubernetes
