// Finds and merges kubeconfig files, and picks a context from them.
#pragma once

#include "api/cluster.hpp"
#include "api/kubeconfig_entry.hpp"

namespace envhost::kubernetes {

// What kubectl looks at besides its flags.
struct Surroundings {
  static Surroundings of_this_process();

  std::string kubeconfig_list{};
  std::string home{};
  std::string service_host{};
  std::string service_port{};
  std::string pod_namespace{};
  std::filesystem::path account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";
};

struct KubeContext {
  Entry cluster;
  Entry user;
  std::string namespace_name;
};

// With no context to be found, it is the service account of the pod that this process is in.
KubeContext choose_context(const ClusterChoice& choice, const Surroundings& surroundings);

}  // namespace envhost::kubernetes
