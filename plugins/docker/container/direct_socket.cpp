#include "container/direct_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "text/random_id.hpp"

namespace envhost::docker {
namespace {

constexpr std::int64_t start_ms = 30'000;
constexpr std::int64_t token_ms = 2000;

}  // namespace

DirectSocket::DirectSocket(const std::string& folder)
    : folder_{::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)},
      listener_{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)},
      name_{random_id()},
      token_{random_id(32)} {
  // By descriptor, since a socket's path can have only 107 bytes.
  sockaddr_un address{.sun_family = AF_UNIX};
  (path_of_fd(folder_.get()) + '/' + name_).copy(address.sun_path, sizeof address.sun_path - 1);
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0) {
    throw system_failure("cannot listen in " + in_quotes(folder));
  }
}

DirectSocket::~DirectSocket() { ::unlinkat(folder_.get(), name_.c_str(), 0); }

// The workspace's other containers have the same folder.
bool DirectSocket::proves_itself(int caller) const {
  std::string heard(token_.size(), '\0');
  return wait_for(caller, POLLIN, after_ms(token_ms)) &&
         ::recv(caller, heard.data(), heard.size(), MSG_DONTWAIT) == std::ssize(heard) &&
         heard == token_;
}

std::unique_ptr<link::Transport> DirectSocket::choose(std::unique_ptr<link::Transport> exec,
                                                      int cancel_fd) const {
  for (const Deadline deadline = after_ms(start_ms); Clock::now() < deadline;) {
    std::array fds{pollfd{listener_.get(), POLLIN, 0}, pollfd{exec->ready_fd(), POLLIN, 0},
                   pollfd{cancel_fd, POLLIN, 0}};
    poll_until(fds, exec->has_buffered() ? after_ms(0) : deadline);
    Fd caller{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    if (!caller) {
      break;
    }
    if (proves_itself(caller.get())) {
      return std::make_unique<link::SocketTransport>(std::move(caller));
    }
  }
  return exec;
}

}  // namespace envhost::docker
