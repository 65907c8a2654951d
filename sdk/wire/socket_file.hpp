// Unix sockets in the state folder, whose path may be too long for a socket's address.
#pragma once

#include <sys/un.h>

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::wire {

// `use` is bind or connect. Returns a closed Fd on failure.
inline Fd socket_at(const std::filesystem::path& file,
                    int (*use)(int, const sockaddr*, socklen_t)) {
  const Fd folder{::open(file.parent_path().c_str(), O_PATH | O_CLOEXEC)};
  sockaddr_un address{.sun_family = AF_UNIX};
  (path_of_fd(folder.get()) + '/' + file.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? std::move(socket)
             : Fd{};
}

// Replaces any file of that name.
inline Fd listen_at(const std::filesystem::path& file) {
  ::unlink(file.c_str());
  Fd listener = socket_at(file, ::bind);
  if (!listener || ::listen(listener.get(), SOMAXCONN) != 0) {
    throw system_failure("cannot listen at " + in_quotes(file.native()));
  }
  return listener;
}

// Sends one request. The answer is empty if nobody listens, or if none comes in time.
inline std::string ask_at(const std::filesystem::path& file, std::string_view request,
                          Deadline deadline) {
  constexpr std::size_t largest_answer = std::size_t{16} << 20U;
  const Fd link = socket_at(file, ::connect);
  try {
    write_all(link.get(), request);
    ::shutdown(link.get(), SHUT_WR);
    return wait_for(link.get(), POLLIN, deadline) ? read_all(link.get(), largest_answer) : "";
  } catch (const Error&) {
    return {};
  }
}

}  // namespace envhost::wire
