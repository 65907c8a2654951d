#include "api/credential_plugin.hpp"

#include <cstring>
#include <ctime>
#include <envhost/base64.hpp>
#include <map>

#include "link/run_program.hpp"

namespace envhost::kubernetes {
namespace {

constexpr std::string_view v1 = "client.authentication.k8s.io/v1";
constexpr std::string_view v1beta1 = "client.authentication.k8s.io/v1beta1";

json::object cluster_info(const Entry& cluster, const Endpoint& endpoint) {
  json::object info;
  for (const char* key : {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url",
                          "disable-compression"}) {
    if (cluster.has(key)) {
      info[key] = cluster.fields().at(key);
    }
  }
  if (!endpoint.options.ca_pem.empty()) {
    info["certificate-authority-data"] = base64::encode(endpoint.options.ca_pem);
  }
  for (const Entry& extension : cluster.parts("extensions")) {
    if (extension.text("name") == "client.authentication.k8s.io/exec" &&
        extension.has("extension")) {
      info["config"] = extension.fields().at("extension");
    }
  }
  return info;
}

std::vector<std::string> environment_of(const Entry& settings, const std::string& exec_info) {
  std::map<std::string, std::string> added;
  for (const Entry& variable : settings.parts("env")) {
    if (!variable.has("name")) {
      throw settings.mistake("each item of exec's env needs a name");
    }
    added[variable.text("name")] = variable.text("value");
  }
  added["KUBERNETES_EXEC_INFO"] = exec_info;
  std::vector<std::string> lines;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (std::string line = *inherited; !added.contains(line.substr(0, line.find('=')))) {
      lines.push_back(std::move(line));
    }
  }
  for (const auto& [name, value] : added) {
    lines.push_back(name + '=' + value);
  }
  return lines;
}

// RFC 3339, less the fraction of a second.
std::optional<std::chrono::system_clock::time_point> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  rest = rest == nullptr ? rest : ::strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts);
  if (rest == nullptr || *rest != '\0') {
    return {};
  }
  const long offset = parts.tm_gmtoff;
  constexpr std::time_t latest = 9'000'000'000;  // the clock's nanoseconds end in 2262
  return std::chrono::system_clock::from_time_t(
      std::clamp<std::time_t>(::timegm(&parts) - offset, 0, latest));
}

}  // namespace

CredentialPlugin::CredentialPlugin(const KubeContext& context, const Endpoint& endpoint)
    : settings_{context.user.part("exec")}, argv_{settings_.texts("args")} {
  const std::string command = settings_.text("command");
  if (command.empty()) {
    throw settings_.mistake("exec needs a command");
  }
  argv_.insert(argv_.begin(),
               command.find('/') == std::string::npos ? command : settings_.path("command"));
  const std::string version = settings_.text("apiVersion");
  if (version != v1 && version != v1beta1) {
    throw settings_.mistake("exec's apiVersion must be " + std::string{v1} + " or " +
                            std::string{v1beta1} + "; write the kubeconfig with a newer tool");
  }
  if (settings_.text("interactiveMode") == "Always") {
    throw settings_.mistake(
        "exec needs a terminal, and envhost has none to give; sign in with kubectl first, and set "
        "interactiveMode to IfAvailable",
        Code::unsupported);
  }
  json::object spec;
  spec["interactive"] = false;
  if (settings_.flag("provideClusterInfo")) {
    spec["cluster"] = cluster_info(context.cluster, endpoint);
  }
  environment_ = environment_of(
      settings_,
      to_text(json::object{{"kind", "ExecCredential"}, {"apiVersion", version}, {"spec", spec}}));
}

Credential CredentialPlugin::run(int cancel_fd, std::int64_t within_ms) const {
  link::Finished finished;
  try {
    finished = link::run_program({.argv = argv_, .environment = environment_}, "",
                                 after_ms(within_ms), cancel_fd, link::Excess::fails);
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) {
      throw;
    }
    if (error.code() != Code::not_found) {
      throw failure(std::string{"gave no answer: "} + error.what());
    }
    const std::string hint = link::last_lines(settings_.text("installHint"));
    throw failure("is not installed" +
                  (hint.empty() ? "; install it, or correct PATH" : ": " + hint));
  }
  if (finished.exit_code != 0) {
    throw failure("exited with " + std::to_string(finished.exit_code) +
                  (finished.err.empty() ? "" : ": " + link::last_lines(finished.err)));
  }
  return read(finished.out);
}

Credential CredentialPlugin::read(std::string_view printed) const {
  boost::system::error_code problem;
  const json::value answer = json::parse(printed, problem);
  const json::value* found = answer.find_pointer("/status", problem);
  if (found == nullptr || !found->is_object()) {
    throw failure("printed no ExecCredential with a status; run it by hand to see why");
  }
  if (text_at(answer.get_object(), "apiVersion") != settings_.text("apiVersion")) {
    throw failure("did not answer in " + settings_.text("apiVersion") +
                  "; set exec's apiVersion to the one that it prints");
  }
  const json::object& status = found->get_object();
  Credential credential{.certificate_pem = std::string{text_at(status, "clientCertificateData")},
                        .key_pem = std::string{text_at(status, "clientKeyData")}};
  if (const std::string token{text_at(status, "token")}; !token.empty()) {
    credential.authorization = "Bearer " + token;
  }
  if (credential.certificate_pem.empty() != credential.key_pem.empty() ||
      (credential.authorization.empty() && credential.key_pem.empty())) {
    throw failure("must print a token, or a certificate with its key");
  }
  if (const std::string expiry{text_at(status, "expirationTimestamp")}; !expiry.empty()) {
    credential.expiry = parse_time(expiry);
    if (!credential.expiry) {
      throw failure("printed an expirationTimestamp that is not like 2030-01-31T08:15:00Z");
    }
  }
  return credential;
}

Error CredentialPlugin::failure(const std::string& what) const {
  return settings_.mistake("the credential plugin " + in_quotes(argv_[0]) + ' ' + what,
                           Code::permission_denied);
}

}  // namespace envhost::kubernetes
