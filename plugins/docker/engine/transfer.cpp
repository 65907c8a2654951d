#include "engine/transfer.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <envhost/random_id.hpp>

#include "link/run_program.hpp"

namespace envhost::docker {
namespace {

constexpr long connect_seconds = 15;

}  // namespace

Transfer::Transfer(const Endpoint& endpoint, const std::string& target) : endpoint_{endpoint} {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init());
  easy_.reset(curl_easy_init());
  if (started != CURLE_OK || !multi_ || !easy_) {
    throw Error{Code::internal, "cannot start libcurl"};
  }
  const bool is_tcp = endpoint.kind == Endpoint::Kind::tcp;
  const std::string url =
      (endpoint.tls ? "https://" : "http://") + (is_tcp ? endpoint.address : "127.0.0.1") + target;
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_ERRORBUFFER, reason_.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_USERAGENT, "envhost/" ENVHOST_VERSION);
  // Newer engines offer HTTP/2 over TLS, where a connection cannot be taken over.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  add_header("Expect:");
  if (endpoint.is_local()) {
    set(CURLOPT_UNIX_SOCKET_PATH, endpoint.address.c_str());
  } else if (endpoint.tls) {
    use_tls(*endpoint.tls);
  } else if (!is_tcp) {
    listen_for_ssh();
  }
}

Transfer::~Transfer() { curl_multi_remove_handle(multi_.get(), handle()); }

void Transfer::add_header(const std::string& line) {
  headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  set(CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::use_tls(const Tls& tls) const {
  for (const auto& [option, name] : {std::pair{CURLOPT_CAINFO, "ca.pem"},
                                     {CURLOPT_SSLCERT, "cert.pem"},
                                     {CURLOPT_SSLKEY, "key.pem"}}) {
    if (const std::filesystem::path file = tls.folder / name; std::filesystem::exists(file)) {
      set(option, file.c_str());
    }
  }
  if (std::filesystem::exists(tls.folder / "ca.pem")) {
    set(CURLOPT_CAPATH, nullptr);  // that authority alone, not the system's too
  }
  set(CURLOPT_SSL_VERIFYPEER, tls.verify ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, tls.verify ? 2L : 0L);
}

// libcurl 7.88 cannot be given a socket that is connected already, so it connects to one of ours.
void Transfer::listen_for_ssh() {
  const std::string name = "envhost-ssh-" + random_id(32);
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  ssh_listener_.reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(ssh_listener_.get(), reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + 1 + name.size()) != 0 ||
      ::listen(ssh_listener_.get(), 1) != 0) {
    throw system_failure("cannot make a socket for ssh");
  }
  set(CURLOPT_ABSTRACT_UNIX_SOCKET, name.c_str());
}

// As the `docker` command does: HTTP over the standard streams of a command on the other machine.
void Transfer::start_ssh_once_connected() {
  const Fd socket{ssh_listener_ ? ::accept4(ssh_listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)
                                : -1};
  ucred peer{};
  socklen_t size = sizeof peer;
  if (socket && ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      peer.pid == ::getpid()) {
    ssh_listener_.reset();
    ssh_errors_ = link::memory_file();
    ssh_.emplace(link::ChildSpec{.argv = {"ssh", "-T", "-o", "ConnectTimeout=15", "--",
                                          endpoint_.host, "docker", "system", "dial-stdio"},
                                 .input = socket.get(),
                                 .output = socket.get(),
                                 .errors = ssh_errors_.get()});
  }
}

bool Transfer::perform(Deadline deadline, int cancel_fd) {
  constexpr int tick_ms = 100;
  curl_multi_add_handle(multi_.get(), handle());
  for (int running = 1; curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0;) {
    start_ssh_once_connected();
    curl_waitfd cancellation{cancel_fd, CURL_WAIT_POLLIN, 0};
    curl_multi_poll(multi_.get(), &cancellation, cancel_fd >= 0 ? 1 : 0, tick_ms, nullptr);
    if (cancellation.revents != 0) {
      throw Error{Code::cancelled, "the call was cancelled"};
    }
    if (deadline && Clock::now() > *deadline) {
      return false;
    }
  }
  start_ssh_once_connected();
  int left = 0;
  const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);
  if (const CURLcode code = message != nullptr ? message->data.result : CURLE_FAILED_INIT;
      code != CURLE_OK) {
    throw failure(code);
  }
  return true;
}

Error Transfer::failure(CURLcode code) const {
  const std::string engine = "the Docker engine at " + endpoint_.host;
  if (code == CURLE_COULDNT_CONNECT && endpoint_.is_local() &&
      ::access(endpoint_.address.c_str(), W_OK) != 0 && errno == EACCES) {
    return {Code::permission_denied,
            "you have no permission to use " + engine +
                "; join the group that owns its socket and log in again, or use rootless Docker"};
  }
  if (code == CURLE_COULDNT_CONNECT) {
    return {Code::unavailable,
            engine + " is not running; start it, or name another in [docker] host or DOCKER_HOST"};
  }
  std::string reason = ssh_ ? link::last_lines(link::contents_of(ssh_errors_)) : std::string{};
  if (reason.empty()) {
    reason = reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(code);
  }
  if (endpoint_.tls) {
    reason += "; its certificates are taken from " + in_quotes(endpoint_.tls->folder.native());
  }
  return {Code::unavailable, "cannot talk to " + engine + ": " + reason};
}

std::string url_escaped(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped{
      curl_easy_escape(nullptr, std::string{text}.c_str(), static_cast<int>(text.size())),
      curl_free};
  return escaped ? escaped.get() : throw std::bad_alloc{};
}

}  // namespace envhost::docker
