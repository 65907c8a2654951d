#include "host/mcp/stdio.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <envhost/fd.hpp>
#include <envhost/limits.hpp>
#include <future>
#include <mutex>

#include "host/core/worker_pool.hpp"
#include "host/mcp/session.hpp"
#include "text/random_id.hpp"

namespace envhost::host::mcp {
namespace {

// Takes standard input and output away from the rest of the process, so that neither a plugin nor a
// child can corrupt the protocol. Descriptor 0 becomes /dev/null and 1 standard error, permanently.
class PrivateStreams {
 public:
  PrivateStreams() {
    const Fd null = Fd::checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "cannot open /dev/null");
    ::dup2(null.get(), STDIN_FILENO);
    if (::dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
      ::dup2(null.get(), STDOUT_FILENO);
    }
    set_nonblocking(input_.get());
    set_nonblocking(output_.get());
  }
  PrivateStreams(const PrivateStreams&) = delete;
  PrivateStreams& operator=(const PrivateStreams&) = delete;

  // The flags are restored because a terminal shares them with the shell that started envhost.
  ~PrivateStreams() { restore_flags(); }
  void restore_flags() const {
    ::fcntl(input_.get(), F_SETFL, input_flags_);
    ::fcntl(output_.get(), F_SETFL, output_flags_);
  }

  // Both are non-blocking.
  [[nodiscard]] const Fd& input() const { return input_; }
  [[nodiscard]] const Fd& output() const { return output_; }

 private:
  static Fd copy_of(int fd) {
    return Fd::checked(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                       "MCP needs standard input and output");
  }

  Fd input_ = copy_of(STDIN_FILENO);
  Fd output_ = copy_of(STDOUT_FILENO);
  int input_flags_ = ::fcntl(STDIN_FILENO, F_GETFL);
  int output_flags_ = ::fcntl(STDOUT_FILENO, F_GETFL);
};

// Writes whole lines from many threads, in order. Only one thread at a time waits for the reader.
class LineWriter {
 public:
  static constexpr std::size_t max_backlog_bytes = 32 * limits::mib;

  // Borrows a non-blocking descriptor.
  explicit LineWriter(int fd) : fd_{fd} {}

  // Waits only when the reader has fallen a whole backlog behind.
  void queue(std::string line) {
    line += '\n';
    std::unique_lock lock{mutex_};
    has_room_.wait(lock, [this] { return !writing_ || backlog_.size() < max_backlog_bytes; });
    if (backlog_.empty()) {
      backlog_ = std::move(line);
    } else {
      backlog_ += line;
    }
  }

  // Writes what is queued, unless another thread is already writing. False if the reader is gone.
  bool flush() {
    std::unique_lock lock{mutex_};
    while (!writing_ && !backlog_.empty()) {
      const std::string lines = std::exchange(backlog_, {});
      const bool was_open = open_;
      writing_ = true;
      has_room_.notify_all();
      lock.unlock();
      const bool written = was_open && write(lines);
      lock.lock();
      writing_ = false;
      open_ = written;
    }
    return open_;
  }

  // Stops all waiting for the reader.
  void abandon() { abandoned_.raise(); }

 private:
  [[nodiscard]] bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(fd_, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(count));
      } else if (errno != EINTR && (errno != EAGAIN || !wait_for_room())) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool wait_for_room() const {
    std::array fds{pollfd{fd_, POLLOUT, 0}, pollfd{abandoned_.fd(), POLLIN, 0}};
    poll_until(fds, {});
    return fds[1].revents == 0;
  }

  int fd_;
  Flag abandoned_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::string backlog_;
  bool writing_ = false;
  bool open_ = true;
};

namespace asio = boost::asio;
using boost::system::error_code;

// How long calls may run on after the input ends. It counts from the last request, so that `echo
// REQUEST | envhost mcp` gets its answer, but an old call does not delay the exit.
constexpr std::chrono::seconds grace{2};
constexpr std::chrono::milliseconds time_for_last_replies{500};
constexpr std::chrono::seconds time_to_cancel{5};

class StdioServer {
 public:
  StdioServer(Environment& environment, const ToolOptions& options)
      : environment_{&environment}, session_{Tools{environment, options, random_id()}} {}
  StdioServer(const StdioServer&) = delete;
  StdioServer& operator=(const StdioServer&) = delete;
  ~StdioServer() { pool_.stop(); }

  void serve() {
    signals_.async_wait([this](error_code /*problem*/, int /*signal*/) { end_now(); });
    const std::future<void> prepared =
        std::async(std::launch::async, [this] { environment_->prepare(cancelled_.fd()); });
    read_more();

    wait_for(ended_.fd(), POLLIN);
    pool_.wait_until_idle(last_request_.load() + grace);
    end_now();
    pool_.wait_until_idle(Clock::now() + time_for_last_replies);
    writer_.abandon();
    const Clock::time_point deadline = Clock::now() + time_to_cancel;
    if (!pool_.wait_until_idle(deadline) ||
        prepared.wait_until(deadline) != std::future_status::ready) {
      // An environment may not be closed under a running call.
      std::fputs("envhost: a plugin ignores cancellation; exiting without closing it\n", stderr);
      streams_.restore_flags();
      std::_Exit(EXIT_FAILURE);
    }
  }

 private:
  using Task = std::function<void()>;

  void end_now() {
    session_.close();
    cancelled_.raise();
    ended_.raise();
  }

  // Asio tries the read before it polls, so this also works on a regular file.
  void read_more() {
    input_.async_read_some(asio::buffer(buffer_), [this](error_code problem, std::size_t count) {
      // The last line may lack its line break.
      on_input(problem ? "\n" : std::string_view{buffer_.data(), count}, problem.failed());
    });
  }

  // The last task runs on this thread, so that its reply need not wait for another thread to wake.
  void on_input(std::string_view bytes, bool is_last) {
    last_request_ = is_last && partial_.empty() ? last_request_.load() : Clock::now();
    std::vector<Task> tasks = accept_lines(bytes);
    for (std::size_t index = 0; index + 1 < tasks.size(); ++index) {
      asio::post(pool_.context(), std::move(tasks[index]));
    }
    if (is_last) {
      ended_.raise();
    } else {
      read_more();
    }
    if (!tasks.empty()) {
      tasks.back()();
    }
  }

  std::vector<Task> accept_lines(std::string_view bytes) {
    std::vector<Task> tasks;
    bool replied = false;
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
      const std::string_view line = bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      if (partial_.empty() && line.find_first_not_of(" \t\r") == std::string_view::npos) {
        continue;
      }
      partial_.append(line);
      const auto exchange = std::make_shared<Exchange>(session_.accept(partial_.take()));
      if (Task task = task_for(exchange)) {
        tasks.push_back(std::move(task));
      } else if (std::string reply = exchange->finish({}); !reply.empty()) {
        writer_.queue(std::move(reply));
        replied = true;
      }
    }
    partial_.append(bytes);
    if (replied) {
      tasks.emplace_back([this, lease = lease_if_possible()] { flush(); });
    }
    return tasks;
  }

  // Empty if the exchange can be finished at once.
  Task task_for(const std::shared_ptr<Exchange>& exchange) {
    if (!exchange->blocks()) {
      return {};
    }
    try {
      return [this, lease = pool_.lease(), exchange] {
        send(exchange->finish([this](std::string notification) { send(std::move(notification)); }));
      };
    } catch (const Error& error) {
      exchange->refuse(error);
      return {};
    }
  }

  // A reply must be sent even if no thread can be started.
  WorkerPool::Lease lease_if_possible() {
    try {
      return pool_.lease();
    } catch (const Error&) {
      return {};
    }
  }

  void send(std::string message) {
    if (!message.empty()) {
      writer_.queue(std::move(message));
      flush();
    }
  }

  void flush() {
    if (!writer_.flush()) {
      end_now();
    }
  }

  Environment* environment_;
  PrivateStreams streams_;
  LineWriter writer_{streams_.output().get()};
  Session session_;
  Flag ended_;
  Flag cancelled_;
  std::atomic<Clock::time_point> last_request_;
  // Only the thread that holds the one outstanding read touches these two.
  std::array<char, 64 * limits::kib> buffer_;
  MessageBuffer partial_;
  WorkerPool pool_;
  asio::posix::stream_descriptor input_{pool_.context(), streams_.input().duplicate().release()};
  asio::signal_set signals_{pool_.context(), SIGTERM, SIGINT};
};

}  // namespace

int serve_stdio(Environment& environment, const ToolOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);
  StdioServer{environment, options}.serve();
  return EXIT_SUCCESS;
}

}  // namespace envhost::host::mcp
