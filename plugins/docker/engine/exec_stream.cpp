#include "engine/exec_stream.hpp"

#include <sys/socket.h>

#include <atomic>

#include "engine/connection.hpp"
#include "engine/demultiplexer.hpp"

namespace envhost::docker {
namespace {

constexpr std::int64_t start_ms = 60'000;

// The engine turns the connection over to the program.
class ExecStream final : public link::Transport {
 public:
  ExecStream(const Endpoint& endpoint, const std::string& path, int cancel_fd)
      : connection_{endpoint}, has_tls_{endpoint.tls.has_value()} {
    auto [response, stream] =
        connection_.upgrade({.method = "POST",
                             .url = path,
                             .headers = {{"Content-Type", "application/json"}},
                             .body = R"({"Detach":false,"Tty":false})",
                             .deadline = after_ms(start_ms),
                             .cancel_fd = cancel_fd});
    if (!stream) {
      const Response refusal{response.status, std::move(response.body), {}};
      throw Error{Code::unavailable, "cannot enter the container: " + refusal.message()};
    }
    stream_ = std::move(stream);
    came_with_head_ = std::move(response.body);
    may_have_more_ = !came_with_head_.empty();
  }

  [[nodiscard]] int ready_fd() const override { return stream_->fd(); }
  [[nodiscard]] bool has_buffered() const override { return may_have_more_; }
  void shut_down() override { ::shutdown(stream_->fd(), SHUT_RDWR); }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    const std::optional<std::size_t> count = receive(buffer);
    if (count.value_or(0) == 0) {
      return count;
    }
    // Until we have written, any output may be the reason why the program did not start.
    const std::size_t kept = demultiplexer_.unwrap(buffer.first(*count), !has_written_);
    return kept > 0 ? std::optional{kept} : std::nullopt;
  }

  void write(std::string_view bytes) override {
    has_written_ = true;
    while (!bytes.empty()) {
      const std::size_t count = send(bytes);
      bytes.remove_prefix(count);
      if (count == 0 && !wait_for(stream_->fd(), POLLOUT, after_ms(link::stall_ms))) {
        throw Error{Code::unavailable, "the container has stopped answering"};
      }
    }
  }

 private:
  std::optional<std::size_t> receive(std::span<char> buffer) {
    const std::lock_guard lock{mutex_};
    if (!came_with_head_.empty()) {
      const std::size_t count = came_with_head_.copy(buffer.data(), buffer.size());
      came_with_head_.erase(0, count);
      return count;
    }
    may_have_more_ = false;
    try {
      const std::optional<std::size_t> count = stream_->read(buffer);
      may_have_more_ = has_tls_ && count.value_or(0) > 0;
      return count;
    } catch (const http_client::Failure&) {
      return 0;
    }
  }

  std::size_t send(std::string_view bytes) {
    const std::lock_guard lock{mutex_};
    try {
      return stream_->write(bytes);
    } catch (const http_client::Failure&) {
      throw Error{Code::unavailable, "the stream to the container has ended"};
    }
  }

  Connection connection_;
  bool has_tls_;
  std::mutex mutex_;  // the stream takes one thread at a time
  std::unique_ptr<http_client::Stream> stream_;
  std::string came_with_head_;
  Demultiplexer demultiplexer_;
  std::atomic<bool> may_have_more_{false};
  std::atomic<bool> has_written_{false};
};

}  // namespace

std::unique_ptr<link::Transport> start_exec(Engine& engine, const std::string& container,
                                            const std::vector<std::string>& argv,
                                            const std::string& user, int cancel_fd) {
  const json::object spec{{"Cmd", json::array(argv.begin(), argv.end())},
                          {"User", user},
                          {"WorkingDir", "/"},
                          {"AttachStdin", true},
                          {"AttachStdout", true},
                          {"AttachStderr", true},
                          {"Tty", false}};
  const Response made =
      engine.send({"POST", "/containers/" + container + "/exec", to_text(spec)}, cancel_fd);
  const std::string id = string_at(made.check("enter the container").json(), {"Id"});
  return std::make_unique<ExecStream>(
      engine.endpoint(), engine.versioned("/exec/" + url_escaped(id) + "/start", cancel_fd),
      cancel_fd);
}

}  // namespace envhost::docker
