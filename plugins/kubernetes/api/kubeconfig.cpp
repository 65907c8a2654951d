#include "api/kubeconfig.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <envhost/base64.hpp>
#include <envhost/variable.hpp>
#include <map>
#include <sstream>

#include "api/config_file.hpp"
#include "api/proxy_choice.hpp"

namespace envhost::kubernetes {
namespace {

namespace fs = std::filesystem;

std::string server_of(const KubeconfigEntry& cluster) {
  std::string url = cluster.text("server");
  url = url.substr(0, url.find_first_of("?#"));
  url.erase(url.find_last_not_of('/') + 1);
  if ((!url.starts_with("https://") && !url.starts_with("http://")) ||
      std::ranges::any_of(url, [](unsigned char c) { return c <= ' '; })) {
    throw cluster.config_error("server must be a URL, like https://cluster.example:6443");
  }
  if (url.find('@') < url.find('/', url.find("//") + 2)) {
    throw cluster.config_error("server holds a user's name or password; move them to the user");
  }
  return url;
}

std::string proxy_of(const KubeconfigEntry& cluster, const std::string& server) {
  std::string url = cluster.text("proxy-url");
  if (url.empty()) {
    url =
        proxy_from_variables(server, [](const char* name) { return variable(name).value_or(""); });
  } else if (!url.starts_with("http://") && !url.starts_with("https://") &&
             !url.starts_with("socks5://")) {
    throw cluster.config_error("proxy-url must start with http://, https:// or socks5://");
  }
  // As for kubectl, a SOCKS proxy looks names up.
  return url.starts_with("socks5://") ? "socks5h" + url.substr(url.find(':')) : url;
}

using EntriesByName = std::map<std::string, KubeconfigEntry>;

// The first file to define a name gives the whole entry.
struct MergedKubeconfig {
  std::string looked_in;
  bool has_file = false;
  std::string current_context;
  EntriesByName clusters;
  EntriesByName users;
  EntriesByName contexts;
};

void add_named(const KubeconfigEntry& file, const std::string& kind, EntriesByName& all) {
  EntriesByName own;
  for (const KubeconfigEntry& item : file.parts(kind + 's')) {
    const std::string label = kind + ' ' + in_quotes(item.text("name"));
    if (!own.emplace(item.text("name"), item.part(kind, label)).second) {
      throw file.config_error("the " + label + " is defined twice; remove one");
    }
  }
  all.merge(own);
}

std::vector<std::string> files_to_read(const ClusterSelector& selector,
                                       const ProcessEnvironment& environment) {
  if (selector.kubeconfig) {
    return {*selector.kubeconfig};
  }
  if (environment.kubeconfig_list.empty() && !environment.home.empty()) {
    return {environment.home + "/.kube/config"};
  }
  std::vector<std::string> paths;
  std::istringstream list{environment.kubeconfig_list};
  for (std::string path; std::getline(list, path, ':');) {
    if (!path.empty()) {
      paths.push_back(path);
    }
  }
  return paths;
}

MergedKubeconfig merge_files(const ClusterSelector& selector,
                             const ProcessEnvironment& environment) {
  MergedKubeconfig merged;
  for (const std::string& path : files_to_read(selector, environment)) {
    merged.looked_in += (merged.looked_in.empty() ? "" : ", ") + path;
    if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      continue;
    }
    const KubeconfigEntry file{read_yaml_file(path), fs::absolute(path), "the kubeconfig"};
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

std::string names_of(const EntriesByName& all) {
  constexpr int most = 20;
  std::string names;
  int count = 0;
  for (auto one = all.begin(); one != all.end() && count < most; ++one, ++count) {
    names += (count == 0 ? "" : ", ") + in_quotes(one->first);
  }
  return all.empty() ? "none" : names + (all.size() > most ? " and more" : "");
}

KubeconfigEntry look_up(const EntriesByName& all, const std::string& kind, const std::string& name,
                        const MergedKubeconfig& merged) {
  const auto found = all.find(name);
  if (found == all.end()) {
    throw Error{Code::invalid_argument, "there is no " + kind + ' ' + in_quotes(name) + " in " +
                                            merged.looked_in + "; defined: " + names_of(all)};
  }
  return found->second;
}

bool is_in_pod(const ProcessEnvironment& environment) {
  std::error_code ignored;
  return !environment.service_host.empty() && !environment.service_port.empty() &&
         fs::is_regular_file(environment.account_folder / "token", ignored);
}

std::string own_namespace(const ProcessEnvironment& environment) {
  const fs::path file = environment.account_folder / "namespace";
  if (!environment.pod_namespace.empty() || !fs::exists(file)) {
    return environment.pod_namespace;
  }
  return boost::trim_copy(read_small_file(file));
}

KubeContext service_account(const ProcessEnvironment& environment) {
  const std::string& host = environment.service_host;
  json::object cluster;
  cluster["server"] = "https://" + (host.find(':') == std::string::npos ? host : '[' + host + ']') +
                      ':' + environment.service_port;
  if (fs::exists(environment.account_folder / "ca.crt")) {
    cluster["certificate-authority"] = "ca.crt";
  }
  json::object user;
  user["tokenFile"] = "token";
  return {{cluster, environment.account_folder / "ca.crt", "the pod's cluster"},
          {user, environment.account_folder / "token", "the pod's service account"}};
}

Error no_context(const MergedKubeconfig& merged, const ProcessEnvironment& environment) {
  if (merged.has_file) {
    return {Code::invalid_argument,
            "no current-context is set in " + merged.looked_in +
                "; set `context` in [kubernetes]; defined: " + names_of(merged.contexts)};
  }
  return {
      Code::invalid_argument,
      "no kubeconfig found" + (merged.looked_in.empty() ? "" : " at " + merged.looked_in) +
          "; set `kubeconfig` in [kubernetes], or KUBECONFIG" +
          (environment.service_host.empty() ? "" : ", or mount this pod's service account token")};
}

}  // namespace

bool KubeconfigEntry::flag(std::string_view key) const {
  const json::value* value = find(key);
  if (value != nullptr && !value->is_bool()) {
    throw config_error(std::string{key} + " must be true or false, with no quotes");
  }
  return value != nullptr && value->get_bool();
}

std::string KubeconfigEntry::text(std::string_view key) const {
  return has(key) ? as_text(*find(key), key) : "";
}

std::vector<std::string> KubeconfigEntry::texts(std::string_view key) const {
  std::vector<std::string> all;
  for (const json::value& item : list(key)) {
    all.push_back(as_text(item, key));
  }
  return all;
}

std::string KubeconfigEntry::path(std::string_view key) const {
  // As for kubectl, an absolute path stays as it is, so its ".." may follow a link.
  const std::string given = text(key);
  return given.empty() || given.starts_with('/')
             ? given
             : (file_.parent_path() / given).lexically_normal().string();
}

std::string KubeconfigEntry::data(const std::string& key) const {
  const std::string encoded = text(key + "-data");
  if (!encoded.empty() && has(key)) {
    throw config_error("both " + key + " and " + key + "-data are set; remove one");
  }
  try {
    return base64::decode(encoded);
  } catch (const Error&) {
    throw config_error(key + "-data is not base64; make it with `base64 -w0 FILE`");
  }
}

KubeconfigEntry KubeconfigEntry::part(std::string_view key, const std::string& label) const {
  return {has(key) ? as_map(*find(key), key) : json::object{}, file_,
          label.empty() ? label_ : label};
}

std::vector<KubeconfigEntry> KubeconfigEntry::parts(std::string_view key) const {
  std::vector<KubeconfigEntry> all;
  for (const json::value& item : list(key)) {
    all.emplace_back(as_map(item, key), file_, label_);
  }
  return all;
}

const json::value* KubeconfigEntry::find(std::string_view key) const {
  const json::value* value = fields_.if_contains(key);
  const bool is_empty =
      value == nullptr || value->is_null() || (value->is_string() && value->get_string().empty());
  return is_empty ? nullptr : value;
}

const json::array& KubeconfigEntry::list(std::string_view key) const {
  static const json::array none;
  const json::value* value = find(key);
  if (value != nullptr && !value->is_array()) {
    throw config_error(std::string{key} + " must be a list");
  }
  return value != nullptr ? value->get_array() : none;
}

std::string KubeconfigEntry::as_text(const json::value& value, std::string_view key) const {
  if (!value.is_string()) {
    throw config_error(std::string{key} + " must hold text; put it in quotes");
  }
  return std::string{value.get_string()};
}

const json::object& KubeconfigEntry::as_map(const json::value& value, std::string_view key) const {
  if (!value.is_object()) {
    throw config_error(std::string{key} + " must hold keys with values");
  }
  return value.get_object();
}

Endpoint::Endpoint(const KubeconfigEntry& cluster) : server{server_of(cluster)} {
  options.proxy = proxy_of(cluster, server);
  options.ignores_proxy_variables = true;
  options.reuse_within_seconds = 60;
  if (!has_tls()) {
    return;
  }
  options.server_name = cluster.text("tls-server-name");
  options.trusts_any_server = cluster.flag("insecure-skip-tls-verify");
  options.ca_pem = cluster.data("certificate-authority");
  const std::string file = cluster.path("certificate-authority");
  if (!file.empty()) {
    options.ca_pem = read_small_file(file, "the certificate-authority ");
  }
  if (file.empty() && options.ca_pem.empty()) {
    return;
  }
  if (options.ca_pem.find("-----BEGIN ") == std::string::npos) {
    throw cluster.config_error("certificate-authority holds no certificate in PEM form");
  }
  if (options.trusts_any_server) {
    throw cluster.config_error(
        "both certificate-authority and insecure-skip-tls-verify are set; remove one");
  }
}

ProcessEnvironment ProcessEnvironment::of_this_process() {
  return {.kubeconfig_list = variable("KUBECONFIG").value_or(""),
          .home = variable("HOME").value_or(""),
          .service_host = variable("KUBERNETES_SERVICE_HOST").value_or(""),
          .service_port = variable("KUBERNETES_SERVICE_PORT").value_or(""),
          .pod_namespace = variable("POD_NAMESPACE").value_or("")};
}

KubeContext choose_context(const ClusterSelector& selector, const ProcessEnvironment& environment) {
  const MergedKubeconfig merged = merge_files(selector, environment);
  if (selector.kubeconfig && !merged.has_file) {
    throw Error{Code::invalid_argument, "no kubeconfig found at " + merged.looked_in +
                                            "; correct `kubeconfig` in [kubernetes]"};
  }
  KubeContext context;
  if (const std::string name = selector.context.value_or(merged.current_context); !name.empty()) {
    const KubeconfigEntry chosen = look_up(merged.contexts, "context", name, merged);
    context.cluster = look_up(merged.clusters, "cluster", chosen.text("cluster"), merged);
    context.user = chosen.has("user") ? look_up(merged.users, "user", chosen.text("user"), merged)
                                      : chosen.part("user");
    context.namespace_name = chosen.text("namespace");
  } else if (is_in_pod(environment)) {
    context = service_account(environment);
  } else {
    throw no_context(merged, environment);
  }

  context.namespace_name = selector.namespace_name.value_or(context.namespace_name);
  if (context.namespace_name.empty() && is_in_pod(environment)) {
    context.namespace_name = own_namespace(environment);
  }
  if (context.namespace_name.empty()) {
    context.namespace_name = "default";
  }
  return context;
}

}  // namespace envhost::kubernetes
