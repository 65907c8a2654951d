#include "engine/connection.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <envhost/limits.hpp>

#include "link/run_program.hpp"
#include "text/random_id.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::docker {
namespace {

bool is_from_this_process(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.pid == ::getpid();
}

using http_client::Failure;

// Returns an empty string if the file does not exist.
std::string pem_in(const std::filesystem::path& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno != ENOENT && errno != ENOTDIR) {
    throw system_failure("cannot read " + in_quotes(path.native()));
  }
  return file ? read_all(file.get(), 16 * limits::mib) : std::string{};
}

}  // namespace

SshTunnel::SshTunnel(std::string host)
    : host_{std::move(host)},
      socket_name_{'\0' + ("envhost-ssh-" + random_id(32))},
      listener_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)},
      errors_{link::memory_file()} {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_name_.copy(address.sun_path, socket_name_.size());
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + socket_name_.size()) != 0 ||
      ::listen(listener_.get(), 1) != 0) {
    throw system_failure("cannot make a socket for ssh");
  }
}

void SshTunnel::start() {
  while (!ssh_) {
    const Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!socket) {
      throw system_failure("cannot connect to ssh");
    }
    // Anyone on this machine can connect to an abstract name.
    if (is_from_this_process(socket)) {
      // A path after the host names the engine's socket there.
      const std::size_t path = host_.find('/', std::string_view{"ssh://"}.size());
      std::vector<std::string> argv{
          "ssh",    "-T",     "-o",        "ConnectTimeout=15", "--", host_.substr(0, path),
          "docker", "system", "dial-stdio"};
      if (path != std::string::npos && path + 1 < host_.size()) {
        argv.insert(argv.end() - 2, shell_quoted("--host=unix://" + host_.substr(path)));
      }
      ssh_.emplace(link::ChildSpec{.argv = std::move(argv),
                                   .input = socket.get(),
                                   .output = socket.get(),
                                   .errors = errors_.get()});
    }
  }
  listener_.reset();
}

std::string SshTunnel::error_text() const { return link::last_lines(link::contents_of(errors_)); }

Connection::Connection(Endpoint endpoint) : endpoint_{std::move(endpoint)} {
  if (endpoint_.kind == Endpoint::Kind::ssh) {
    tunnel_.emplace(endpoint_.host);
  }
}

http_client::Response Connection::send(http_client::Request request) {
  request.url.insert(0, origin());
  try {
    return http_client::Client{options()}.send(request);
  } catch (const Failure& failure) {
    throw explain(failure);
  }
}

http_client::Upgraded Connection::upgrade(http_client::Request request) {
  request.url.insert(0, origin());
  request.upgrades_on_200 = true;  // as the engine answers when a proxy drops the Upgrade header
  try {
    return http_client::Client{options()}.upgrade(request, "tcp");
  } catch (const Failure& failure) {
    throw explain(failure);
  }
}

http_client::Options Connection::options() {
  http_client::Options options{.ignores_proxy_variables = true};
  if (endpoint_.is_local()) {
    options.unix_socket = endpoint_.address;
  } else if (tunnel_) {
    options.unix_socket = tunnel_->socket_name();
    options.on_connected = [&tunnel = *tunnel_] { tunnel.start(); };
  } else if (const std::optional<Tls>& tls = endpoint_.tls) {
    if (const std::filesystem::path file = tls->folder / "ca.pem"; std::filesystem::exists(file)) {
      options.ca_file = file;
    }
    options.trusts_any_server = !tls->verify;
    options.certificate_pem = pem_in(tls->folder / "cert.pem");
    options.key_pem = pem_in(tls->folder / "key.pem");
  }
  return options;
}

std::string Connection::origin() const {
  return (endpoint_.tls ? "https://" : "http://") +
         (endpoint_.kind == Endpoint::Kind::tcp ? endpoint_.address : "127.0.0.1");
}

Error Connection::explain(const Failure& failure) const {
  const std::string engine = "the Docker engine at " + endpoint_.host;
  if (failure.cause() == Failure::Cause::unreachable && failure.has_address()) {
    if (endpoint_.is_local() && ::access(endpoint_.address.c_str(), W_OK) != 0 && errno == EACCES) {
      return {Code::permission_denied,
              "you have no permission to use " + engine +
                  "; join the group that owns its socket and log in again, or use rootless Docker"};
    }
    return {Code::unavailable,
            engine + " is not running; start it, or name another in [docker] host or DOCKER_HOST"};
  }
  if (failure.cause() == Failure::Cause::timeout && failure.was_sent()) {
    return {Code::unavailable, engine + " does not answer"};
  }
  std::string reason = tunnel_ ? tunnel_->error_text() : std::string{};
  if (reason.empty()) {
    reason = failure.what();
  }
  if (endpoint_.tls) {
    reason += "; its certificates are taken from " + in_quotes(endpoint_.tls->folder.native());
  }
  return {Code::unavailable, "cannot talk to " + engine + ": " + reason};
}

}  // namespace envhost::docker
