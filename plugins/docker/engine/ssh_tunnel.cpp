#include "engine/ssh_tunnel.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "link/run_program.hpp"
#include "text/random_id.hpp"

namespace envhost::docker {
namespace {

bool is_from_this_process(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.pid == ::getpid();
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
      ssh_.emplace(link::ChildSpec{.argv = {"ssh", "-T", "-o", "ConnectTimeout=15", "--", host_,
                                            "docker", "system", "dial-stdio"},
                                   .input = socket.get(),
                                   .output = socket.get(),
                                   .errors = errors_.get()});
    }
  }
  listener_.reset();
}

std::string SshTunnel::complaint() const { return link::last_lines(link::contents_of(errors_)); }

}  // namespace envhost::docker
