#include "guest/server/mailbox.hpp"

#include <sys/socket.h>

#include <envhost/base64.hpp>
#include <envhost/limits.hpp>

#include "guest/process/fd_passing.hpp"
#include "guest/server/rendezvous.hpp"

namespace envhost::guest {
namespace {

// The host asks again as soon as a wait has ended.
constexpr std::int64_t wait_ms = 10'000;
constexpr std::int64_t silence_seconds = 45;
constexpr std::size_t largest_piece = 4 * limits::mib;

[[noreturn]] void lend(const Fd& listener, const Fd& stream) {
  PausableTimeout silence{silence_seconds};
  // The stream is polled only for POLLHUP, which means that the guest has ended. A waiting `take`
  // command holds the stream too, and sees the end by itself.
  std::array fds{pollfd{listener.get(), POLLIN, 0}, pollfd{stream.get(), 0, 0}};
  while (silence.poll(fds) && fds[1].revents == 0) {
    if (const Fd client = accept_ours(listener.get())) {
      send_with_fds(client.get(), "m", std::array{stream.get()});
      silence.renew();
    }
  }
  ::_exit(0);
}

// Returns the mailbox's stream, or a closed Fd if the mailbox is gone.
Fd borrow(const std::string& name) {
  const Fd mailbox = connect_to_ours(name);
  std::array<char, 1> word{};
  std::vector<Fd> fds;
  return mailbox && receive_with_fds(mailbox.get(), word, fds) && fds.size() == 1
             ? std::move(fds[0])
             : Fd{};
}

// Frames the text with a marker and its length, because a login script may print things too and a
// backend may cut long output.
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
