#include "command_transport.hpp"

#include <envhost/base64.hpp>
#include <envhost/limits.hpp>
#include <sstream>

#include "text/random_id.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::derive {
namespace {

constexpr std::size_t largest_reply = 768 * limits::kib;
constexpr std::size_t smallest_reply = 768;
// After this long without a stream, the guest assumes that its host has died.
constexpr const char* orphan_seconds = "15";
// A call's frames are written one by one. This pause lets one command carry them all.
constexpr std::chrono::microseconds gap_between_frames{300};

void require_success(const link::Finished& run) {
  if (run.exit_code != 0) {
    throw Error{Code::unavailable, "a command that carries the guest's stream ended with code " +
                                       std::to_string(run.exit_code) + ": " +
                                       link::last_lines(run.err)};
  }
}

// Extracts the base64 text from what `take` printed. Empty if the backend truncated the output.
std::optional<std::string> piece_in(const std::string& output) {
  const std::size_t start = output.rfind("[envhost ");
  const std::size_t end = output.find(']', start);
  if (end == std::string::npos) {
    return {};
  }
  std::istringstream words{output.substr(start, end - start)};
  std::string mark;
  std::size_t size = 0;
  std::string text;
  words >> mark >> size >> text;
  return text.size() == size ? std::optional{text} : std::nullopt;
}

}  // namespace

CommandTransport::CommandTransport(Shell shell, const std::string& guest_path,
                                   std::pair<Fd, Fd> ends)
    : shell_{std::move(shell)},
      guest_{shell_quoted(guest_path)},
      mailbox_{random_id(24)},
      near_end_{std::move(ends.first)},
      far_end_{std::move(ends.second)},
      most_to_take_{largest_reply} {}

CommandTransport::CommandTransport(Shell shell, const std::string& guest_path,
                                   const std::string& owner, int cancel_fd)
    : CommandTransport{std::move(shell), guest_path, socket_pair()} {
  require_success(shell_.run(
      "exec " + guest_ + " mailbox " + shell_quoted(owner) + ' ' + orphan_seconds + ' ' + mailbox_,
      {}, cancel_fd));
  if (!take(cancel_fd)) {
    throw Error{Code::unsupported,
                "envhost's guest did not outlive the command that started it; a backend must leave "
                "such processes running, where its next command can reach them"};
  }
  threads_.emplace_back([this] { run_then_shut_down([this] { send_loop(); }); });
  threads_.emplace_back([this] {
    run_then_shut_down([this] {
      while (!is_readable(ended_.fd()) && take(ended_.fd())) {
      }
    });
  });
}

CommandTransport::~CommandTransport() { shut_down(); }

std::optional<std::size_t> CommandTransport::read(std::span<char> buffer) {
  const std::optional<std::size_t> count = near_end_.read(buffer);
  if (const std::lock_guard lock{mutex_}; count == 0 && failure_) {
    throw Error{Code::unavailable, *failure_};
  }
  return count;
}

void CommandTransport::shut_down() {
  ended_.raise();
  far_end_.shut_down();
}

bool CommandTransport::take(int cancel_fd) {
  const link::Finished run =
      shell_.run("exec " + guest_ + " take " + mailbox_ + ' ' +
                     std::to_string(std::exchange(taken_, 0)) + ' ' + std::to_string(most_to_take_),
                 {}, cancel_fd);
  require_success(run);
  const std::optional<std::string> text = piece_in(run.out);
  if (!text) {
    most_to_take_ /= 2;
    if (most_to_take_ < smallest_reply) {
      throw Error{Code::unavailable,
                  "the backend does not return even 2 KiB of a command's stdout"};
    }
    return true;
  }
  if (text == "end") {
    return false;
  }
  const std::string bytes = base64::decode(*text);
  taken_ = bytes.size();
  far_end_.write(bytes);
  return true;
}

void CommandTransport::send_loop() {
  std::string piece(shell_.largest_piece(), '\0');
  while (wait_for(far_end_.ready_fd(), POLLIN) && !is_readable(ended_.fd())) {
    std::size_t size = 0;
    while (size < piece.size()) {
      const std::size_t count = far_end_.read(std::span{piece}.subspan(size)).value_or(0);
      if (count == 0) {
        break;
      }
      size += count;
      std::this_thread::sleep_for(gap_between_frames);
    }
    if (size > 0) {
      require_success(shell_.run("exec " + guest_ + " put " + mailbox_,
                                 base64::encode({piece.data(), size}), ended_.fd()));
    }
  }
}

void CommandTransport::run_then_shut_down(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (const std::lock_guard lock{mutex_}; !is_readable(ended_.fd())) {
      failure_ = error.what();
    }
  }
  shut_down();
}

}  // namespace envhost::derive
