#include "link/socket_relay.hpp"

#include <envhost/streams.hpp>

#include "wire/sockets.hpp"

namespace envhost::link {
namespace {

// One half of a connection. It takes the two descriptors of a pipe only once it carries much.
class Direction {
 public:
  Direction(int from, int to) : from_{from}, to_{to} {}

  [[nodiscard]] bool is_done() const { return is_done_; }
  [[nodiscard]] pollfd wanted() const {
    if (is_done_) {
      return {has_ended_ ? from_ : -1, 0, 0};  // this still tells of a sender that has gone
    }
    return is_full_ ? pollfd{to_, POLLOUT, 0} : pollfd{from_, POLLIN, 0};
  }

  void advance(Direction& opposite) {
    is_cut_ = opposite.was_reset_;
    if (is_done_) {
      has_ended_ = false;
      opposite.is_done_ = true;
    } else {
      pipe_ ? splice_some(*pipe_) : copy_some();
    }
  }

 private:
  // Returns whether there are bytes to send.
  bool has_read(ssize_t count) {
    if (count < 0 && errno != EAGAIN) {
      throw system_failure("the connection broke");
    }
    if (count == 0 && is_cut_) {
      throw wire::ConnectionReset{};
    }
    if (count == 0) {
      ::shutdown(to_, SHUT_WR);
      is_done_ = has_ended_ = true;
    }
    return count > 0;
  }

  // A receiver that has gone may still have an answer on its way, so the other half goes on.
  std::size_t count_sent(ssize_t count) {
    is_done_ = count < 0 && errno != EAGAIN;
    was_reset_ = count < 0 && errno == ECONNRESET;
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }

  // The bytes stay in the socket until they are sent, so none are held here.
  void copy_some() {
    std::array<char, 32768> buffer;
    const ssize_t count = ::recv(from_, buffer.data(), buffer.size(), MSG_PEEK | MSG_DONTWAIT);
    is_full_ = false;
    if (!has_read(count)) {
      return;
    }
    if (count == std::ssize(buffer)) {
      ::fcntl(pipe_.emplace(Pipe::make()).write.get(), F_SETPIPE_SZ, pipe_bytes);
      return;
    }
    const auto size = static_cast<std::size_t>(count);
    const std::size_t sent =
        count_sent(::send(to_, buffer.data(), size, MSG_DONTWAIT | MSG_NOSIGNAL));
    ::recv(from_, buffer.data(), sent, MSG_DONTWAIT);
    is_full_ = sent < size;
  }

  void splice_some(const Pipe& pipe) {
    if (held_ == 0) {
      const ssize_t count =
          ::splice(from_, nullptr, pipe.write.get(), nullptr, pipe_bytes, SPLICE_F_NONBLOCK);
      if (!has_read(count)) {
        return;
      }
      held_ = static_cast<std::size_t>(count);
    }
    held_ -= count_sent(::splice(pipe.read.get(), nullptr, to_, nullptr, held_, SPLICE_F_NONBLOCK));
    is_full_ = held_ > 0;
  }

  static constexpr int pipe_bytes = 512 * 1024;

  int from_;
  int to_;
  std::optional<Pipe> pipe_;
  std::size_t held_ = 0;  // in the pipe
  bool is_full_ = false;  // the receiver takes no more for now
  bool is_done_ = false;
  bool has_ended_ = false;  // the sender has shut its side down
  bool was_reset_ = false;  // by the receiver
  bool is_cut_ = false;     // the other half has found that the sender reset the connection
};

}  // namespace

void relay_through_call(int socket, Call call, const Caller& caller) {
  FdSource source{socket};
  FunctionSink sink{[socket, cancel_fd = call.cancel_fd](Channel channel, std::string_view bytes) {
    if (channel == Channel::data) {
      wire::send_all(socket, bytes, cancel_fd);
    } else if (channel == Channel::stderr_data) {
      ::shutdown(socket, SHUT_WR);
    }
  }};
  call.input = &source;
  call.output = &sink;
  try {
    caller(call);
  } catch (const Error&) {
    wire::reset_on_close(socket);
    throw;
  }
}

void relay_between(int one, int other, int cancel_fd) {
  std::array halves{Direction{one, other}, Direction{other, one}};
  try {
    while (!halves[0].is_done() || !halves[1].is_done()) {
      std::array fds{halves[0].wanted(), halves[1].wanted(), pollfd{cancel_fd, POLLIN, 0}};
      poll_until(fds, {});
      if (fds[2].revents != 0) {
        throw Error{Code::cancelled, "the connection was cancelled"};
      }
      for (std::size_t index = 0; index < halves.size(); ++index) {
        if (fds.at(index).revents != 0) {
          halves.at(index).advance(halves.at(1 - index));
        }
      }
    }
  } catch (const Error&) {
    wire::reset_on_close(one);
    wire::reset_on_close(other);
    throw;
  }
}

}  // namespace envhost::link
