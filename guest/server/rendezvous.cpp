#include "guest/server/rendezvous.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "guest/process/fd_passing.hpp"

namespace envhost::guest {
namespace {

Fd new_socket() {
  return Fd::checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket");
}

// A container on the host's network shares its abstract sockets. A peer outside this pid namespace
// shows as pid 0, and is refused.
bool is_ours(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid() && peer.pid != 0;
}

sockaddr_un abstract_address(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("envhost-" + name).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

}  // namespace

Fd listen_as(const std::string& name) {
  const sockaddr_un address = abstract_address(name);
  Fd socket = new_socket();
  const bool is_free =
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::listen(socket.get(), SOMAXCONN) == 0;
  return is_free ? std::move(socket) : Fd{};
}

Fd connect_to_ours(const std::string& name) {
  const sockaddr_un address = abstract_address(name);
  Fd socket = new_socket();
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  if (!is_ours(socket.get())) {
    throw Error{Code::permission_denied, "another user's process has taken the guest's socket"};
  }
  return socket;
}

Fd accept_ours(int listener) {
  Fd socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)};
  return socket && is_ours(socket.get()) ? std::move(socket) : Fd{};
}

void start_detached(const std::function<void()>& work) {
  const pid_t pid = ::fork();
  if (pid < 0) {
    throw system_failure("cannot start the guest");
  }
  if (pid == 0) {
    ::setsid();
    Fd nothing{::open("/dev/null", O_RDWR | O_CLOEXEC)};
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      ::dup2(nothing.get(), standard);
    }
    nothing.reset();
    work();
  }
}

Fd connect_to_host(const std::string& path, const std::string& token) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket = new_socket();
  const bool reached =
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::write(socket.get(), token.data(), token.size()) == std::ssize(token);
  return reached ? std::move(socket) : Fd{};
}

bool hand_over(const Fd& receiver, const Fd& direct) {
  const std::array stream =
      direct ? std::array{direct.get(), direct.get()} : std::array{STDIN_FILENO, STDOUT_FILENO};
  std::array<char, 1> word{};
  if (!send_with_fds(receiver.get(), "s", stream) ||
      ::read(receiver.get(), word.data(), word.size()) != 1) {
    return false;
  }
  if (!direct) {
    wait_for(receiver.get(), POLLIN);
  }
  return true;
}

void attach(const std::string& name, Fd direct, const std::function<void(Fd)>& become_guest) {
  // Another try is needed when a guest is just starting or just ending.
  for (int tries = 0; tries < 500; ++tries) {
    if (Fd listener = listen_as(name)) {
      start_detached([&] {
        direct.reset();
        become_guest(std::move(listener));
      });
    }
    if (const Fd guest = connect_to_ours(name); guest && hand_over(guest, direct)) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  throw Error{Code::unavailable, "the guest takes no stream"};
}

std::optional<HandedStream> accept_stream(int listener) {
  Fd attacher = accept_ours(listener);
  std::array<char, 1> word{};
  std::vector<Fd> fds;
  if (!attacher || !wait_for(attacher.get(), POLLIN, after_ms(5000)) ||
      !receive_with_fds(attacher.get(), word, fds) || fds.size() != 2 ||
      ::write(attacher.get(), word.data(), word.size()) != 1) {
    return {};
  }
  return HandedStream{std::move(fds[0]), std::move(fds[1]), std::move(attacher)};
}

}  // namespace envhost::guest
