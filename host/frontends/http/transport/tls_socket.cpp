// OpenSSL is loaded only when TLS is asked for. Linking it would slow every start of the program.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <boost/dll/shared_library.hpp>
#include <mutex>

#include "frontends/http/transport/socket.hpp"

namespace envhost::host::http {
namespace {

const boost::dll::shared_library& openssl() {
  static const auto* const library = [] {
    const std::string name = "libssl.so." + std::to_string(OPENSSL_SHLIB_VERSION);
    try {
      return new boost::dll::shared_library{name, boost::dll::load_mode::search_system_folders};
    } catch (const std::exception&) {
      throw Error{Code::unavailable, "TLS needs OpenSSL's " + name + "; install it"};
    }
  }();
  return *library;
}

// The library's function of that name, looked up once.
#define OPENSSL_CALL(name)                                            \
  ([] {                                                               \
    static auto* const found = &openssl().get<decltype(name)>(#name); \
    return found;                                                     \
  }())

class TlsSocket final : public Socket {
 public:
  TlsSocket(Fd socket, SSL_CTX* context)
      : Socket{std::move(socket)},
        session_{OPENSSL_CALL(SSL_new)(context), OPENSSL_CALL(SSL_free)} {
    if (!session_ || OPENSSL_CALL(SSL_set_fd)(session_.get(), fd()) != 1) {
      throw Error{Code::busy, "cannot start a TLS session"};
    }
    OPENSSL_CALL(SSL_set_accept_state)(session_.get());
  }

  Outcome try_read(std::span<char> buffer) override {
    return attempt(OPENSSL_CALL(SSL_read_ex), buffer.data(), buffer.size());
  }

  Outcome try_write(std::string_view bytes) override {
    return attempt(OPENSSL_CALL(SSL_write_ex), bytes.data(), bytes.size());
  }

  [[nodiscard]] bool has_buffered() const override {
    const std::scoped_lock lock{mutex_};
    return OPENSSL_CALL(SSL_pending)(session_.get()) > 0;
  }

  void end_output() override {
    const std::scoped_lock lock{mutex_};
    if (!has_failed_) {
      OPENSSL_CALL(SSL_shutdown)(session_.get());
    }
    Socket::end_output();
  }

 private:
  Outcome attempt(auto* transfer, auto* bytes, std::size_t size) {
    const std::scoped_lock lock{mutex_};
    OPENSSL_CALL(ERR_clear_error)();
    std::size_t count = 0;
    if (has_failed_ || transfer(session_.get(), bytes, size, &count) == 1) {
      return {.count = count};
    }
    const int why = OPENSSL_CALL(SSL_get_error)(session_.get(), 0);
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
    const char* reason = OPENSSL_CALL(ERR_reason_error_string)(OPENSSL_CALL(ERR_get_error)());
    throw Error{Code::invalid_argument,
                attempt + ": " + (reason != nullptr ? reason : "it is not PEM")};
  }
}

}  // namespace

SocketMaker tls_socket_maker(const std::string& certificate_file, const std::string& key_file) {
  const std::shared_ptr<SSL_CTX> owner{OPENSSL_CALL(SSL_CTX_new)(OPENSSL_CALL(TLS_server_method)()),
                                       OPENSSL_CALL(SSL_CTX_free)};
  SSL_CTX* context = owner ? owner.get() : throw Error{Code::internal, "cannot start OpenSSL"};
  const auto control = OPENSSL_CALL(SSL_CTX_ctrl);
  control(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  control(context, SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS,
          nullptr);
  // Or OpenSSL would ask for a key's password on the terminal.
  OPENSSL_CALL(SSL_CTX_set_default_passwd_cb)(context, [](char*, int, int, void*) { return 0; });
  check(OPENSSL_CALL(SSL_CTX_use_certificate_chain_file)(context, certificate_file.c_str()),
        "the certificate", certificate_file);
  check(OPENSSL_CALL(SSL_CTX_use_PrivateKey_file)(context, key_file.c_str(), SSL_FILETYPE_PEM),
        "the key", key_file);
  check(OPENSSL_CALL(SSL_CTX_check_private_key)(context), "the certificate's key", key_file);
  return [owner](Fd fd) { return std::make_unique<TlsSocket>(std::move(fd), owner.get()); };
}

}  // namespace envhost::host::http
