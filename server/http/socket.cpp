#include "server/http/socket.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <mutex>

#include "server/http/message.hpp"

namespace envhost::server::http {
namespace {

Socket::Outcome outcome_of(ssize_t count, short events) {
  if (count >= 0) {
    return {.count = static_cast<std::size_t>(count)};
  }
  return {.wait_for = errno == EAGAIN || errno == EINTR ? events : short{0}};
}

class TlsSocket final : public Socket {
 public:
  TlsSocket(Fd socket, SSL_CTX* context)
      : Socket{std::move(socket)}, session_{SSL_new(context), SSL_free} {
    if (!session_ || SSL_set_fd(session_.get(), fd()) != 1) {
      throw Error{Code::busy, "cannot start a TLS session"};
    }
    SSL_set_accept_state(session_.get());
  }

  Outcome try_read(std::span<char> buffer) override {
    return attempt(SSL_read_ex, buffer.data(), buffer.size());
  }

  Outcome try_write(std::string_view bytes) override {
    return attempt(SSL_write_ex, bytes.data(), bytes.size());
  }

  [[nodiscard]] bool has_buffered() const override {
    const std::scoped_lock lock{mutex_};
    return SSL_pending(session_.get()) > 0;
  }

  void end_output() override {
    const std::scoped_lock lock{mutex_};
    if (!has_failed_) {
      SSL_shutdown(session_.get());
    }
    Socket::end_output();
  }

 private:
  Outcome attempt(auto* transfer, auto* bytes, std::size_t size) {
    const std::scoped_lock lock{mutex_};
    ERR_clear_error();
    std::size_t count = 0;
    if (has_failed_ || transfer(session_.get(), bytes, size, &count) == 1) {
      return {.count = count};
    }
    const int why = SSL_get_error(session_.get(), 0);
    if (why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE) {
      return {.wait_for = why == SSL_ERROR_WANT_READ ? short{POLLIN} : short{POLLOUT}};
    }
    has_failed_ = why != SSL_ERROR_ZERO_RETURN;
    return {};
  }

  mutable std::mutex mutex_;
  std::unique_ptr<SSL, void (*)(SSL*)> session_;
  bool has_failed_ = false;
};

void check(int outcome, const std::string& what, const std::string& file) {
  if (outcome != 1) {
    const std::string attempt = "[server] tls: cannot use " + in_quotes(file) + " as " + what;
    if (::access(file.c_str(), R_OK) != 0) {
      throw system_failure(attempt);
    }
    const char* reason = ERR_reason_error_string(ERR_get_error());
    throw Error{Code::invalid_argument,
                attempt + ": " + (reason != nullptr ? reason : "it is not PEM")};
  }
}

}  // namespace

Socket::Outcome Socket::try_read(std::span<char> buffer) {
  return outcome_of(::recv(fd(), buffer.data(), buffer.size(), 0), POLLIN);
}

Socket::Outcome Socket::try_write(std::string_view bytes) {
  return outcome_of(::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
}

void Socket::end_output() { ::shutdown(fd(), SHUT_WR); }

void Socket::wait(short events, Deadline deadline, int cancel_fd) const {
  std::array fds{pollfd{fd(), events, 0}, pollfd{cancel_fd, POLLIN, 0}};
  if (!poll_until(fds, deadline)) {
    throw HttpError{408, Code::cancelled, "the client was too slow for [server] client_timeout"};
  }
  if (fds[1].revents != 0) {
    throw HttpError{409, Code::cancelled, "the call was cancelled"};
  }
}

std::size_t Socket::read(std::span<char> buffer, Deadline deadline, int cancel_fd) {
  for (;;) {
    const Outcome outcome = try_read(buffer);
    if (outcome.wait_for == 0) {
      return outcome.count;
    }
    wait(outcome.wait_for, deadline, cancel_fd);
  }
}

void Socket::write(std::string_view bytes, std::int64_t stall_ms, int cancel_fd) {
  while (!bytes.empty()) {
    const Outcome outcome = try_write(bytes);
    if (outcome.wait_for != 0) {
      wait(outcome.wait_for, after_ms(stall_ms), cancel_fd);
    } else if (outcome.count == 0) {
      throw Error{Code::cancelled, "the client has gone"};
    }
    bytes.remove_prefix(outcome.count);
  }
}

SocketMaker tls_socket_maker(const std::string& certificate_file, const std::string& key_file) {
  const std::shared_ptr<SSL_CTX> owner{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  SSL_CTX* context = owner ? owner.get() : throw Error{Code::internal, "cannot start OpenSSL"};
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // Without this callback, OpenSSL would ask for a key's password on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  check(SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()), "the certificate",
        certificate_file);
  check(SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM), "the key",
        key_file);
  check(SSL_CTX_check_private_key(context), "the certificate's key", key_file);
  return [owner](Fd fd) { return std::make_unique<TlsSocket>(std::move(fd), owner.get()); };
}

}  // namespace envhost::server::http
