#include "http/handles.hpp"

#include <vector>

#include "http/loopback.hpp"
#include "http/url.hpp"

namespace envhost::http_client {

Handles::Handles() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init());
  easy_.reset(curl_easy_init());
  if (started != CURLE_OK || !multi_ || !easy_) {
    throw Error{Code::internal, "cannot start libcurl"};
  }
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, note_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
}

int Handles::note_socket(CURL* /*easy*/, curl_socket_t socket, int wish, void* self,
                         void* /*unused*/) {
  auto& sockets = static_cast<Handles*>(self)->sockets_;
  if (wish == CURL_POLL_REMOVE || wish == CURL_POLL_NONE) {
    sockets.erase(socket);
  } else {
    sockets[socket] = static_cast<short>(((wish & CURL_POLL_IN) != 0 ? POLLIN : 0) |
                                         ((wish & CURL_POLL_OUT) != 0 ? POLLOUT : 0));
  }
  return 0;
}

void Handles::aim(const std::string& url, const Options& options) {
  if (options.server_name.empty()) {
    set(CURLOPT_URL, url.c_str());
  } else {
    // libcurl checks the certificate against the URL's host, but can connect to another.
    Url parsed{url};
    true_host_.reset(curl_slist_append(nullptr, ("::" + parsed.host() + ':').c_str()));
    if (!true_host_) {
      throw std::bad_alloc{};
    }
    set(CURLOPT_CONNECT_TO, true_host_.get());
    parsed.set_host(options.server_name);
    set(CURLOPT_URL, parsed.text().c_str());
  }
  if (!options.proxy.empty()) {
    set(CURLOPT_PROXY, options.proxy.c_str());
    set(CURLOPT_NOPROXY, "");
  } else if (options.ignores_proxy_variables || is_loopback(url)) {
    set(CURLOPT_PROXY, "");
  }
  if (options.unix_socket.starts_with('\0')) {
    set(CURLOPT_ABSTRACT_UNIX_SOCKET, &options.unix_socket[1]);
  } else if (!options.unix_socket.empty()) {
    set(CURLOPT_UNIX_SOCKET_PATH, options.unix_socket.c_str());
  }
  if (options.trusts_any_server) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  } else if (!options.ca_pem.empty() || !options.ca_file.empty()) {
    set_pem(CURLOPT_CAINFO_BLOB, options.ca_pem);
    set(CURLOPT_CAINFO, options.ca_pem.empty() ? options.ca_file.c_str() : nullptr);
    set(CURLOPT_CAPATH, nullptr);
  }
  set_pem(CURLOPT_SSLCERT_BLOB, options.certificate_pem);
  set_pem(CURLOPT_SSLKEY_BLOB, options.key_pem);
  // Without one, OpenSSL would ask on the terminal for an encrypted key's password.
  set(CURLOPT_KEYPASSWD, "");
}

void Handles::set_pem(CURLoption option, const std::string& pem) const {
  if (!pem.empty()) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    set(option, &blob);
  }
}

void Handles::begin() {
  if (curl_multi_add_handle(multi_.get(), easy()) != CURLM_OK) {
    throw Error{Code::internal, "libcurl cannot take a request"};
  }
}

void Handles::end() {
  curl_multi_remove_handle(multi_.get(), easy());
  curl_easy_reset(easy());
}

void Handles::advance(std::initializer_list<int> others, Deadline deadline) {
  std::vector<pollfd> fds;
  fds.reserve(sockets_.size() + others.size());
  for (const auto& [socket, events] : sockets_) {
    fds.push_back({socket, events, 0});
  }
  const std::size_t socket_count = fds.size();
  for (const int other : others) {
    fds.push_back({other, POLLIN, 0});
  }
  long timer_ms = -1;
  curl_multi_timeout(multi_.get(), &timer_ms);
  if (timer_ms >= 0 && (!deadline || after_ms(timer_ms) < deadline)) {
    deadline = after_ms(timer_ms);
  }
  poll_until(fds, deadline);

  for (const pollfd& socket : std::span{fds}.first(socket_count)) {
    if (socket.revents != 0) {
      act(socket.fd);
    }
  }
  act(CURL_SOCKET_TIMEOUT);
}

// With no events named, libcurl looks for itself, and reads an answer before it fails a send.
void Handles::act(curl_socket_t socket) {
  int running = 0;
  if (const CURLMcode code = curl_multi_socket_action(multi_.get(), socket, 0, &running);
      code != CURLM_OK) {
    throw Error{Code::internal, std::string{"libcurl failed: "} + curl_multi_strerror(code)};
  }
}

std::optional<CURLcode> Handles::outcome() {
  int left = 0;
  const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);
  return message != nullptr ? std::optional{message->data.result} : std::nullopt;
}

bool Handles::is_receiving() const {
  return std::ranges::any_of(sockets_, [](const auto& one) { return (one.second & POLLIN) != 0; });
}

}  // namespace envhost::http_client
