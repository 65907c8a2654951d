// Finds and merges kubeconfig files, and picks a context from them.
#pragma once

#include <envhost/document.hpp>
#include <filesystem>
#include <vector>

#include "api/cluster.hpp"
#include "http/client.hpp"

namespace envhost::kubernetes {

// One cluster, user or context of a kubeconfig, or a part of one. An absent key reads as empty.
// Messages name keys and never values, which may be secret.
class KubeconfigEntry {
 public:
  KubeconfigEntry() = default;
  // `label` is like `user "alice"`.
  KubeconfigEntry(json::object fields, std::filesystem::path file, std::string label)
      : fields_{std::move(fields)}, file_{std::move(file)}, label_{std::move(label)} {}

  [[nodiscard]] const json::object& fields() const { return fields_; }
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  // A relative path starts at the kubeconfig's folder.
  [[nodiscard]] std::string path(std::string_view key) const;
  // Decodes KEY-data. Throws if KEY, which names a file, is set as well.
  [[nodiscard]] std::string data(const std::string& key) const;
  [[nodiscard]] KubeconfigEntry part(std::string_view key, const std::string& label = "") const;
  [[nodiscard]] std::vector<KubeconfigEntry> parts(std::string_view key) const;

  // Like `user "alice" in /home/alice/.kube/config`.
  [[nodiscard]] std::string origin() const { return label_ + " in " + file_.string(); }
  [[nodiscard]] Error config_error(const std::string& what,
                                   Code code = Code::invalid_argument) const {
    return {code, origin() + ": " + what};
  }

 private:
  [[nodiscard]] const json::value* find(std::string_view key) const;
  [[nodiscard]] const json::array& list(std::string_view key) const;
  [[nodiscard]] std::string as_text(const json::value& value, std::string_view key) const;
  [[nodiscard]] const json::object& as_map(const json::value& value, std::string_view key) const;

  json::object fields_;
  std::filesystem::path file_;
  std::string label_;
};

// A cluster's address, and the TLS and proxy options for reaching it.
struct Endpoint {
  explicit Endpoint(const KubeconfigEntry& cluster);

  [[nodiscard]] bool has_tls() const { return server.starts_with("https://"); }

  std::string server;  // with any path prefix, and no slash at its end
  http_client::Options options;
};

// What kubectl looks at besides its flags.
struct ProcessEnvironment {
  static ProcessEnvironment of_this_process();

  std::string kubeconfig_list{};
  std::string home{};
  std::string service_host{};
  std::string service_port{};
  std::string pod_namespace{};
  std::filesystem::path account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";
};

struct KubeContext {
  KubeconfigEntry cluster;
  KubeconfigEntry user;
  std::string namespace_name;
};

// If no context is chosen, falls back on the service account of the pod that runs this process.
KubeContext choose_context(const ClusterSelector& selector, const ProcessEnvironment& environment);

}  // namespace envhost::kubernetes
