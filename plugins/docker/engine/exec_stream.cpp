#include "engine/exec_stream.hpp"

#include <sys/socket.h>

#include <atomic>

#include "engine/demultiplexer.hpp"
#include "engine/transfer.hpp"

namespace envhost::docker {
namespace {

constexpr std::int64_t start_ms = 60'000;
constexpr std::size_t longest_head = 16384;

// The engine turns the connection over to the program, so this speaks the HTTP part itself.
class ExecStream final : public link::Transport {
 public:
  ExecStream(const Endpoint& endpoint, const std::string& path, int cancel_fd)
      : transfer_{endpoint, path}, has_tls_{endpoint.tls.has_value()} {
    const Deadline deadline = after_ms(start_ms);
    transfer_.set(CURLOPT_CONNECT_ONLY, 1L);
    if (!transfer_.perform(deadline, cancel_fd) ||
        curl_easy_getinfo(transfer_.handle(), CURLINFO_ACTIVESOCKET, &socket_) != CURLE_OK) {
      throw Error{Code::unavailable, "cannot connect to the Docker engine at " + endpoint.host};
    }
    const std::string body = R"({"Detach":false,"Tty":false})";
    send("POST " + path + " HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n" +
         "Content-Type: application/json\r\nContent-Length: " + std::to_string(body.size()) +
         "\r\n\r\n" + body);
    // The engine drops stdin that is sent before its response head.
    const std::string head = read_head(deadline, cancel_fd);
    if (!head.starts_with("HTTP/1.1 101") && !head.starts_with("HTTP/1.1 200")) {
      std::array<char, 500> reason{};
      throw Error{Code::unavailable,
                  "cannot enter the container: " + head.substr(0, head.find('\r')) + ' ' +
                      std::string{reason.data(), receive(reason).value_or(0)}};
    }
  }

  [[nodiscard]] int ready_fd() const override { return socket_; }
  [[nodiscard]] bool has_buffered() const override { return may_have_more_; }
  void shut_down() override { ::shutdown(socket_, SHUT_RDWR); }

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
    send(bytes);
  }

 private:
  std::optional<std::size_t> receive(std::span<char> buffer) {
    const std::lock_guard lock{mutex_};
    std::size_t count = 0;
    const CURLcode outcome =
        curl_easy_recv(transfer_.handle(), buffer.data(), buffer.size(), &count);
    may_have_more_ = has_tls_ && count > 0;
    return outcome == CURLE_AGAIN ? std::nullopt : std::optional{count};
  }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      std::unique_lock lock{mutex_};
      std::size_t count = 0;
      const CURLcode outcome =
          curl_easy_send(transfer_.handle(), bytes.data(), bytes.size(), &count);
      lock.unlock();
      bytes.remove_prefix(count);
      if (outcome != CURLE_OK && outcome != CURLE_AGAIN) {
        throw Error{Code::unavailable, "the stream to the container has ended"};
      }
      if (outcome == CURLE_AGAIN && !wait_for(socket_, POLLOUT, after_ms(link::stall_ms))) {
        throw Error{Code::unavailable, "the container has stopped answering"};
      }
    }
  }

  // A byte at a time, so that none of the program's output is taken with it.
  std::string read_head(Deadline deadline, int cancel_fd) {
    std::string head;
    while (!head.ends_with("\r\n\r\n")) {
      char byte = 0;
      const std::optional<std::size_t> count = receive({&byte, 1});
      std::array fds{pollfd{socket_, POLLIN, 0}, pollfd{cancel_fd, POLLIN, 0}};
      if (count == 0 || head.size() > longest_head || (!count && !poll_until(fds, deadline))) {
        throw Error{Code::unavailable, "the Docker engine did not open a stream to the container"};
      }
      if (fds[1].revents != 0) {
        throw Error{Code::cancelled, "the call was cancelled"};
      }
      head.append(count.value_or(0), byte);
    }
    return head;
  }

  Transfer transfer_;
  bool has_tls_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  std::mutex mutex_;  // a handle, and TLS, take one thread at a time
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
