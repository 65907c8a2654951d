#include "api/authenticator.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <cstring>
#include <ctime>
#include <envhost/base64.hpp>
#include <map>

#include "api/config_file.hpp"
#include "link/run_program.hpp"

namespace envhost::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view v1 = "client.authentication.k8s.io/v1";
constexpr std::string_view v1beta1 = "client.authentication.k8s.io/v1beta1";

json::object cluster_info(const KubeconfigEntry& cluster, const Endpoint& endpoint) {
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
  for (const KubeconfigEntry& extension : cluster.parts("extensions")) {
    if (extension.text("name") == "client.authentication.k8s.io/exec" &&
        extension.has("extension")) {
      info["config"] = extension.fields().at("extension");
    }
  }
  return info;
}

std::vector<std::string> environment_of(const KubeconfigEntry& settings,
                                        const std::string& exec_info) {
  std::map<std::string, std::string> added;
  for (const KubeconfigEntry& variable : settings.parts("env")) {
    if (!variable.has("name")) {
      throw settings.config_error("each item of exec's env needs a name");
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

// Parses an RFC 3339 time, and ignores fractions of a second.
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

constexpr auto reread_after = 60s;

bool has_token(const KubeconfigEntry& user) { return user.has("token") || user.has("tokenFile"); }
bool has_password(const KubeconfigEntry& user) {
  return user.has("username") || user.has("password");
}
bool has_pem(const KubeconfigEntry& user, const std::string& key) {
  return user.has(key) || user.has(key + "-data");
}

void check(const KubeconfigEntry& user) {
  if (user.has("auth-provider")) {
    throw user.config_error(
        "auth-provider is not supported; use an exec plugin in its place, such as kubelogin or "
        "gke-gcloud-auth-plugin",
        Code::unsupported);
  }
  if (has_token(user) && has_password(user)) {
    throw user.config_error("both a token and a username or password are set; remove one");
  }
  if (has_pem(user, "client-certificate") && !has_pem(user, "client-key")) {
    throw user.config_error("a client certificate needs client-key or client-key-data");
  }
}

http_client::Headers impersonation_of(const KubeconfigEntry& user) {
  http_client::Headers headers;
  if (user.has("as-uid")) {
    headers.emplace_back("Impersonate-Uid", user.text("as-uid"));
  }
  for (const std::string& group : user.texts("as-groups")) {
    headers.emplace_back("Impersonate-Group", group);
  }
  const KubeconfigEntry extra = user.part("as-user-extra");
  for (const auto& field : extra.fields()) {
    for (const std::string& value : extra.texts(field.key())) {
      headers.emplace_back("Impersonate-Extra-" + http_client::url_escaped(field.key()), value);
    }
  }
  if (user.has("as")) {
    headers.emplace_back("Impersonate-User", user.text("as"));
  } else if (!headers.empty()) {
    throw user.config_error("as-uid, as-groups and as-user-extra need a user's name in `as`");
  }
  return headers;
}

std::string pem_of(const KubeconfigEntry& user, const std::string& key) {
  const std::string data = user.data(key);
  return user.has(key) ? read_small_file(user.path(key), "the " + key + ' ') : data;
}

// tokenFile wins over token, since the file is what gets renewed. The file may be missing or empty
// for a moment then, so the last token serves meanwhile, as it does for kubectl.
std::string bearer_of(const KubeconfigEntry& user, const Credential* last) {
  const std::string written = "Bearer " + boost::trim_copy(user.text("token"));
  const std::string file = user.path("tokenFile");
  try {
    const std::string token =
        file.empty() ? "" : boost::trim_copy(read_small_file(file, "the tokenFile "));
    if (token.empty() && !file.empty()) {
      throw user.config_error("the tokenFile " + in_quotes(file) + " is empty");
    }
    return token.empty() ? written : "Bearer " + token;
  } catch (const Error&) {
    if (last == nullptr && !user.has("token")) {
      throw;
    }
    return last != nullptr ? last->authorization : written;
  }
}

Credential static_credential(const KubeconfigEntry& user, const Credential* last) {
  Credential credential{.expiry = std::chrono::system_clock::now() + reread_after};
  if (has_token(user)) {
    credential.authorization = bearer_of(user, last);
  } else if (has_password(user)) {
    credential.authorization =
        "Basic " + base64::encode(user.text("username") + ':' + user.text("password"));
  }
  if (has_pem(user, "client-certificate")) {
    credential.certificate_pem = pem_of(user, "client-certificate");
    credential.key_pem = pem_of(user, "client-key");
  }
  return credential;
}

bool has_expired(const Credential& credential) {
  return credential.expiry && std::chrono::system_clock::now() >= *credential.expiry;
}

}  // namespace

CredentialPlugin::CredentialPlugin(const KubeContext& context, const Endpoint& endpoint)
    : settings_{context.user.part("exec")}, argv_{settings_.texts("args")} {
  const std::string command = settings_.text("command");
  if (command.empty()) {
    throw settings_.config_error("exec needs a command");
  }
  argv_.insert(argv_.begin(),
               command.find('/') == std::string::npos ? command : settings_.path("command"));
  const std::string version = settings_.text("apiVersion");
  if (version != v1 && version != v1beta1) {
    throw settings_.config_error("exec's apiVersion must be " + std::string{v1} + " or " +
                                 std::string{v1beta1} + "; write the kubeconfig with a newer tool");
  }
  if (settings_.text("interactiveMode") == "Always") {
    throw settings_.config_error(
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
  return settings_.config_error("the credential plugin " + in_quotes(argv_[0]) + ' ' + what,
                                Code::permission_denied);
}

Authenticator::Authenticator(const KubeContext& context, Endpoint endpoint)
    : endpoint_{std::move(endpoint)}, impersonation_{impersonation_of(context.user)} {
  // Without TLS the user stays empty, and so no credential is sent.
  if (endpoint_.has_tls()) {
    user_ = context.user;
  }
  check(user_);
  if (user_.has("exec") && !has_token(user_) && !has_password(user_) &&
      !has_pem(user_, "client-certificate")) {
    plugin_.emplace(context, endpoint_);
  } else {
    current_ = renew(nullptr, -1);
  }
}

std::shared_ptr<const Session> Authenticator::session(int cancel_fd, const Session* refused) {
  std::unique_lock lock{mutex_};
  const bool has_waited = is_renewing_;
  while (!renewed_.wait_for(lock, 50ms, [&] { return !is_renewing_; })) {
    if (is_readable(cancel_fd)) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  // Threads that waited share one failure, or each would run a slow plugin in turn.
  if (has_waited && failure_ && failure_->code() != Code::cancelled) {
    throw Error{*failure_};
  }
  if (current_ && current_.get() != refused && !has_expired(current_->credential)) {
    return current_;
  }

  is_renewing_ = true;
  lock.unlock();
  std::shared_ptr<const Session> fresh;
  std::optional<Error> failure;
  try {
    fresh = renew(current_.get(), cancel_fd);
  } catch (...) {
    failure = current_error();
  }
  lock.lock();
  is_renewing_ = false;
  renewed_.notify_all();
  failure_ = failure;
  if (failure) {
    throw Error{*failure};
  }
  return current_ = fresh;
}

std::shared_ptr<const Session> Authenticator::renew(const Session* last, int cancel_fd) const {
  auto fresh = std::make_shared<Session>();
  const Credential& credential = fresh->credential =
      plugin_ ? plugin_->run(cancel_fd)
              : static_credential(user_, last != nullptr ? &last->credential : nullptr);
  fresh->headers = impersonation_;
  if (!credential.authorization.empty()) {
    fresh->headers.emplace_back("Authorization", credential.authorization);
  }
  if (last != nullptr && last->credential.certificate_pem == credential.certificate_pem &&
      last->credential.key_pem == credential.key_pem) {
    fresh->client = last->client;
  } else {
    http_client::Options options = endpoint_.options;
    options.certificate_pem = credential.certificate_pem;
    options.key_pem = credential.key_pem;
    fresh->client = std::make_shared<http_client::Client>(std::move(options));
  }
  return fresh;
}

}  // namespace envhost::kubernetes
