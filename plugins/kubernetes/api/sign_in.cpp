#include "api/sign_in.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <envhost/base64.hpp>

#include "api/small_file.hpp"

namespace envhost::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr auto reread_after = 60s;

bool has_token(const Entry& user) { return user.has("token") || user.has("tokenFile"); }
bool has_password(const Entry& user) { return user.has("username") || user.has("password"); }
bool has_pem(const Entry& user, const std::string& key) {
  return user.has(key) || user.has(key + "-data");
}

void check(const Entry& user) {
  if (user.has("auth-provider")) {
    throw user.mistake(
        "auth-provider is not supported; use an exec plugin in its place, such as kubelogin or "
        "gke-gcloud-auth-plugin",
        Code::unsupported);
  }
  if (has_token(user) && has_password(user)) {
    throw user.mistake("both a token and a username or password are set; remove one");
  }
  if (has_pem(user, "client-certificate") && !has_pem(user, "client-key")) {
    throw user.mistake("a client certificate needs client-key or client-key-data");
  }
}

http_client::Headers impersonation_of(const Entry& user) {
  http_client::Headers headers;
  if (user.has("as-uid")) {
    headers.emplace_back("Impersonate-Uid", user.text("as-uid"));
  }
  for (const std::string& group : user.texts("as-groups")) {
    headers.emplace_back("Impersonate-Group", group);
  }
  const Entry extra = user.part("as-user-extra");
  for (const auto& field : extra.fields()) {
    for (const std::string& value : extra.texts(field.key())) {
      headers.emplace_back("Impersonate-Extra-" + http_client::url_escaped(field.key()), value);
    }
  }
  if (user.has("as")) {
    headers.emplace_back("Impersonate-User", user.text("as"));
  } else if (!headers.empty()) {
    throw user.mistake("as-uid, as-groups and as-user-extra need a user's name in `as`");
  }
  return headers;
}

std::string pem_of(const Entry& user, const std::string& key) {
  const std::string data = user.data(key);
  return user.has(key) ? read_small_file(user.path(key), "the " + key + ' ') : data;
}

// The file wins, since that is what gets renewed.
std::string token_of(const Entry& user) {
  const std::string file = user.path("tokenFile");
  if (file.empty() || (user.has("token") && ::access(file.c_str(), R_OK) != 0)) {
    return boost::trim_copy(user.text("token"));
  }
  std::string token = boost::trim_copy(read_small_file(file, "the tokenFile "));
  if (token.empty()) {
    throw user.mistake("the tokenFile " + in_quotes(file) + " is empty");
  }
  return token;
}

Credential written_credential(const Entry& user) {
  Credential credential{.expiry = std::chrono::system_clock::now() + reread_after};
  if (has_token(user)) {
    credential.authorization = "Bearer " + token_of(user);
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

SignIn::SignIn(const KubeContext& context, Endpoint endpoint)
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

std::shared_ptr<const Session> SignIn::session(int cancel_fd, const Session* refused) {
  std::unique_lock lock{mutex_};
  const bool has_waited = is_renewing_;
  while (!renewed_.wait_for(lock, 50ms, [&] { return !is_renewing_; })) {
    if (is_readable(cancel_fd)) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  // All who waited share one failure, or each would run a slow plugin in turn.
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

std::shared_ptr<const Session> SignIn::renew(const Session* last, int cancel_fd) const {
  auto fresh = std::make_shared<Session>();
  const Credential& credential = fresh->credential =
      plugin_ ? plugin_->run(cancel_fd) : written_credential(user_);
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
