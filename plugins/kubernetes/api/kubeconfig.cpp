#include "api/kubeconfig.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <envhost/variable.hpp>
#include <map>
#include <sstream>

#include "api/small_file.hpp"
#include "api/yaml.hpp"

namespace envhost::kubernetes {
namespace {

namespace fs = std::filesystem;
using Named = std::map<std::string, Entry>;

// The first file to define a name gives the whole entry.
struct Merged {
  std::string looked_in;
  bool has_file = false;
  std::string current_context;
  Named clusters;
  Named users;
  Named contexts;
};

void add_named(const Entry& file, const std::string& kind, Named& all) {
  Named own;
  for (const Entry& item : file.parts(kind + 's')) {
    const std::string label = kind + ' ' + in_quotes(item.text("name"));
    if (!own.emplace(item.text("name"), item.part(kind, label)).second) {
      throw file.mistake("the " + label + " is defined twice; remove one");
    }
  }
  all.merge(own);
}

std::vector<std::string> files_to_read(const ClusterChoice& choice, const Surroundings& around) {
  if (choice.kubeconfig) {
    return {*choice.kubeconfig};
  }
  if (around.kubeconfig_list.empty() && !around.home.empty()) {
    return {around.home + "/.kube/config"};
  }
  std::vector<std::string> paths;
  std::istringstream list{around.kubeconfig_list};
  for (std::string path; std::getline(list, path, ':');) {
    if (!path.empty()) {
      paths.push_back(path);
    }
  }
  return paths;
}

Merged merge_files(const ClusterChoice& choice, const Surroundings& around) {
  Merged merged;
  for (const std::string& path : files_to_read(choice, around)) {
    merged.looked_in += (merged.looked_in.empty() ? "" : ", ") + path;
    if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      continue;
    }
    const Entry file{read_yaml_file(path), fs::absolute(path), "the kubeconfig"};
    merged.has_file = true;
    if (merged.current_context.empty()) {
      merged.current_context = file.text("current-context");
    }
    add_named(file, "cluster", merged.clusters);
    add_named(file, "user", merged.users);
    add_named(file, "context", merged.contexts);
  }
  return merged;
}

std::string names_of(const Named& all) {
  constexpr int most = 20;
  std::string names;
  int count = 0;
  for (auto one = all.begin(); one != all.end() && count < most; ++one, ++count) {
    names += (count == 0 ? "" : ", ") + in_quotes(one->first);
  }
  return all.empty() ? "none" : names + (all.size() > most ? " and more" : "");
}

const Entry& look_up(const Named& all, const std::string& kind, const std::string& name,
                     const Merged& merged) {
  const auto found = all.find(name);
  if (found == all.end()) {
    throw Error{Code::invalid_argument, "there is no " + kind + ' ' + in_quotes(name) + " in " +
                                            merged.looked_in + "; defined: " + names_of(all)};
  }
  return found->second;
}

bool is_in_pod(const Surroundings& around) {
  std::error_code ignored;
  return !around.service_host.empty() && !around.service_port.empty() &&
         fs::is_regular_file(around.account_folder / "token", ignored);
}

std::string own_namespace(const Surroundings& around) {
  const fs::path file = around.account_folder / "namespace";
  if (!around.pod_namespace.empty() || !fs::exists(file)) {
    return around.pod_namespace;
  }
  return boost::trim_copy(read_small_file(file));
}

KubeContext service_account(const Surroundings& around) {
  const std::string& host = around.service_host;
  json::object cluster;
  cluster["server"] = "https://" + (host.find(':') == std::string::npos ? host : '[' + host + ']') +
                      ':' + around.service_port;
  if (fs::exists(around.account_folder / "ca.crt")) {
    cluster["certificate-authority"] = "ca.crt";
  }
  json::object user;
  user["tokenFile"] = "token";
  return {{cluster, around.account_folder / "ca.crt", "the pod's cluster"},
          {user, around.account_folder / "token", "the pod's service account"}};
}

Error no_context(const Merged& merged, const Surroundings& around) {
  if (merged.has_file) {
    return {Code::invalid_argument,
            "no current-context is set in " + merged.looked_in +
                "; set `context` in [kubernetes]; defined: " + names_of(merged.contexts)};
  }
  return {Code::invalid_argument,
          "no kubeconfig found" + (merged.looked_in.empty() ? "" : " at " + merged.looked_in) +
              "; set `kubeconfig` in [kubernetes], or KUBECONFIG" +
              (around.service_host.empty() ? "" : ", or mount this pod's service account token")};
}

}  // namespace

Surroundings Surroundings::of_this_process() {
  return {.kubeconfig_list = variable("KUBECONFIG").value_or(""),
          .home = variable("HOME").value_or(""),
          .service_host = variable("KUBERNETES_SERVICE_HOST").value_or(""),
          .service_port = variable("KUBERNETES_SERVICE_PORT").value_or(""),
          .pod_namespace = variable("POD_NAMESPACE").value_or("")};
}

KubeContext choose_context(const ClusterChoice& choice, const Surroundings& surroundings) {
  const Merged merged = merge_files(choice, surroundings);
  if (choice.kubeconfig && !merged.has_file) {
    throw Error{Code::invalid_argument, "no kubeconfig found at " + merged.looked_in +
                                            "; correct `kubeconfig` in [kubernetes]"};
  }
  KubeContext context;
  if (const std::string name = choice.context.value_or(merged.current_context); !name.empty()) {
    const Entry& chosen = look_up(merged.contexts, "context", name, merged);
    context.cluster = look_up(merged.clusters, "cluster", chosen.text("cluster"), merged);
    context.user = chosen.has("user") ? look_up(merged.users, "user", chosen.text("user"), merged)
                                      : chosen.part("user");
    context.namespace_name = chosen.text("namespace");
  } else if (is_in_pod(surroundings)) {
    context = service_account(surroundings);
  } else {
    throw no_context(merged, surroundings);
  }

  context.namespace_name = choice.namespace_name.value_or(context.namespace_name);
  if (context.namespace_name.empty() && is_in_pod(surroundings)) {
    context.namespace_name = own_namespace(surroundings);
  }
  if (context.namespace_name.empty()) {
    context.namespace_name = "default";
  }
  return context;
}

}  // namespace envhost::kubernetes
