// How to reach a kubeconfig's cluster, and how to know it.
#pragma once

#include "api/kubeconfig_entry.hpp"
#include "http/client.hpp"

namespace envhost::kubernetes {

struct Endpoint {
  explicit Endpoint(const Entry& cluster);

  [[nodiscard]] bool has_tls() const { return server.starts_with("https://"); }

  std::string server;  // with any path prefix, and no slash at its end
  http_client::Options options;
};

}  // namespace envhost::kubernetes
