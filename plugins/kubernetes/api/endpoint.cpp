#include "api/endpoint.hpp"

#include "api/small_file.hpp"

namespace envhost::kubernetes {
namespace {

std::string server_of(const Entry& cluster) {
  std::string url = cluster.text("server");
  url = url.substr(0, url.find_first_of("?#"));
  url.erase(url.find_last_not_of('/') + 1);
  if ((!url.starts_with("https://") && !url.starts_with("http://")) ||
      std::ranges::any_of(url, [](unsigned char c) { return c <= ' '; })) {
    throw cluster.mistake("server must be a URL, like https://cluster.example:6443");
  }
  if (url.find('@') < url.find('/', url.find("//") + 2)) {
    throw cluster.mistake("server holds a user's name or password; move them to the user");
  }
  return url;
}

std::string proxy_of(const Entry& cluster) {
  std::string url = cluster.text("proxy-url");
  if (url.starts_with("socks5://")) {
    // As for kubectl, the proxy looks names up.
    return "socks5h" + url.substr(url.find(':'));
  }
  if (!url.empty() && !url.starts_with("http://") && !url.starts_with("https://")) {
    throw cluster.mistake("proxy-url must start with http://, https:// or socks5://");
  }
  return url;
}

}  // namespace

Endpoint::Endpoint(const Entry& cluster) : server{server_of(cluster)} {
  options.proxy = proxy_of(cluster);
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
    throw cluster.mistake("certificate-authority holds no certificate in PEM form");
  }
  if (options.trusts_any_server) {
    throw cluster.mistake(
        "both certificate-authority and insecure-skip-tls-verify are set; remove one");
  }
}

}  // namespace envhost::kubernetes
