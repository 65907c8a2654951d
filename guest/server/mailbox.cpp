#include "guest/server/mailbox.hpp"

#include <sys/socket.h>

#include <envhost/base64.hpp>
#include <envhost/limits.hpp>

#include "guest/process/fd_passing.hpp"
#include "guest/server/pausable_timeout.hpp"
#include "guest/server/rendezvous.hpp"

namespace envhost::guest {
namespace {

// The host asks again as soon as a wait has ended.
constexpr std::int64_t wait_ms = 10'000;
constexpr std::int64_t silence_seconds = 45;
constexpr std::size_t largest_piece = 4 * limits::mib;

[[noreturn]] void lend(const Fd& listener, const Fd& stream) {
  PausableTimeout silence{silence_seconds};
  // POLLHUP alone: the guest has ended. A command that waits holds the stream and hears that too.
  std::array fds{pollfd{listener.get(), POLLIN, 0}, pollfd{stream.get(), 0, 0}};
  while (silence.poll(fds) && fds[1].revents == 0) {
    if (const Fd visitor = accept_ours(listener.get())) {
      send_with_fds(visitor.get(), "m", std::array{stream.get()});
      silence.renew();
    }
  }
  ::_exit(0);
}

// Not open if the mailbox is gone.
Fd borrow(const std::string& name) {
  const Fd mailbox = connect_to_ours(name);
  std::array<char, 1> word{};
  std::vector<Fd> fds;
  return mailbox && receive_with_fds(mailbox.get(), word, fds) && fds.size() == 1
             ? std::move(fds[0])
             : Fd{};
}

// A login may print things too, and a backend may cut long output.
void print(const std::string& text) {
  write_all(STDOUT_FILENO, "[envhost " + std::to_string(text.size()) + ' ' + text + "]\n");
}

}  // namespace

void open_mailbox(const std::string& name, Fd stream) {
  const Fd listener = listen_as(name);
  if (!listener) {
    throw system_failure("cannot open a mailbox");
  }
  start_detached([&] { lend(listener, stream); });
  stream.reset();
}

void put_in_mailbox(const std::string& name) {
  const Fd stream = borrow(name);
  if (!stream) {
    throw Error{Code::unavailable, "the guest has ended"};
  }
  write_all(stream.get(), base64::decode(read_all(STDIN_FILENO, largest_piece)));
}

void take_from_mailbox(const std::string& name, std::size_t taken, std::size_t most) {
  const Fd stream = borrow(name);
  std::string bytes(std::min(std::max(taken, most), largest_piece), '\0');
  ssize_t count = 0;
  if (stream) {
    if (taken > 0) {
      ::recv(stream.get(), bytes.data(), std::min(taken, bytes.size()), MSG_DONTWAIT);
    }
    if (!wait_for(stream.get(), POLLIN, after_ms(wait_ms))) {
      print("");
      return;
    }
    count = ::recv(stream.get(), bytes.data(), std::min(most, bytes.size()), MSG_PEEK);
  }
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  print(bytes.empty() ? "end" : base64::encode(bytes));
}

}  // namespace envhost::guest
