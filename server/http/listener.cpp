#include "server/http/listener.hpp"

#include <netinet/tcp.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace envhost::server::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr std::chrono::milliseconds heartbeat_tick{500};
constexpr std::chrono::milliseconds drain_tick{10};
constexpr std::chrono::milliseconds accept_pause{2};

tcp::endpoint endpoint_of(asio::io_context& context, const std::string& listen) {
  const std::size_t colon = listen.rfind(':');
  const std::string_view host = host_in(listen);
  const auto port = colon != std::string::npos ? count_in(listen.substr(colon + 1)) : std::nullopt;
  ErrorCode problem;
  tcp::resolver::results_type found;
  if (port && *port <= 65535 && !host.empty()) {
    found = tcp::resolver{context}.resolve(host, std::to_string(*port), {}, problem);
  }
  if (found.empty()) {
    throw Error{Code::invalid_argument, "cannot listen on " + in_quotes(listen) +
                                            ": give HOST:PORT, like 127.0.0.1:7464 or [::1]:0"};
  }
  const auto first_v4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
    return entry.endpoint().address().is_v4();
  });
  return (first_v4 != found.end() ? first_v4 : found.begin())->endpoint();
}

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

std::string_view host_in(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                    : authority.substr(0, authority.find(':'));
}

class Listener::Loop {
 public:
  explicit Loop(const Settings& settings) : settings_{settings} {
    if (settings.tls) {
      make_socket_ = tls_socket_maker(settings.tls->certificate, settings.tls->key);
    }
    const tcp::endpoint wanted = endpoint_of(context_, settings.listen);
    try {
      acceptor_ = tcp::acceptor{context_, wanted};
    } catch (const boost::system::system_error& error) {
      throw Error{Code::unavailable, "cannot listen on " + settings.listen + ": " +
                                         error.code().message() + "; choose another with --listen"};
    }
    endpoint = acceptor_.local_endpoint();
    // Accepted sockets inherit these options. Keep-alive finds a client that vanished mid-call.
    const int socket = acceptor_.native_handle();
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_nonblocking(socket);
  }

  void run(ConnectionSet& connections, const std::function<void()>& reload) {
    connections_ = &connections;
    await_hangup(reload);
    await_client();
    await_signal();
    await_tick();
    context_.run();
    reloader_ = {};
  }

  [[nodiscard]] bool has_tls() const { return settings_.tls.has_value(); }

  tcp::endpoint endpoint;

 private:
  void await_client() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](const ErrorCode& problem) {
      if (!problem) {
        accept_all();
      }
    });
  }

  void accept_all() {
    constexpr int max_at_once = 64;
    for (int count = 0; count < max_at_once; ++count) {
      if (!is_readable(acceptor_.native_handle())) {
        await_client();
        return;
      }
      if (!connections_->make_room() || !accept_one()) {
        break;
      }
    }
    pause_.expires_after(accept_pause);
    pause_.async_wait([this](const ErrorCode& /*problem*/) { accept_all(); });
  }

  bool accept_one() {
    tcp::endpoint peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    // Asio's own accept would leave the descriptor open in a child that starts meanwhile.
    Fd fd{::accept4(acceptor_.native_handle(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (!fd) {
      return false;
    }
    try {
      connections_->add(make_socket_(std::move(fd)), peer.address().to_string());
      return true;
    } catch (...) {
      log(LogLevel::warning, std::string{"dropped a connection: "} + current_error().what());
      return false;
    }
  }

  void await_signal() {
    signals_.async_wait([this](const ErrorCode& /*problem*/, int /*signal*/) {
      log(LogLevel::info, drain_end_ ? "cancelling the calls in flight" : "draining");
      drain_end_ = after_ms(drain_end_ ? 0 : settings_.drain_timeout.ms);
      acceptor_.close();
      ticks_.cancel();
      await_signal();
    });
  }

  // Each reload waits for the one before it, so that clients need not.
  void await_hangup(const std::function<void()>& reload) {
    hangups_.async_wait([this, &reload](const ErrorCode& problem, int /*signal*/) {
      if (!problem) {
        reloader_ = std::jthread{[&reload, earlier = std::move(reloader_)]() mutable {
          earlier = {};
          reload();
        }};
        await_hangup(reload);
      }
    });
  }

  void await_tick() {
    ticks_.expires_after(drain_end_ ? drain_tick : heartbeat_tick);
    ticks_.async_wait([this](const ErrorCode& /*problem*/) {
      connections_->tick();
      if (drain_end_ && connections_->drain(/*cancel_all=*/Clock::now() >= drain_end_)) {
        context_.stop();
      }
      await_tick();
    });
  }

  const Settings& settings_;
  SocketMaker make_socket_ = [](Fd fd) { return std::make_unique<Socket>(std::move(fd)); };
  asio::io_context context_{1};
  tcp::acceptor acceptor_{context_};
  asio::signal_set signals_{context_, SIGTERM, SIGINT};
  asio::signal_set hangups_{context_, SIGHUP};
  std::jthread reloader_;
  asio::steady_timer ticks_{context_};
  asio::steady_timer pause_{context_};
  ConnectionSet* connections_ = nullptr;
  Deadline drain_end_;
};

Listener::Listener(const Settings& settings) : loop_{std::make_unique<Loop>(settings)} {}

Listener::~Listener() = default;

std::string Listener::url() const {
  const asio::ip::address address = loop_->endpoint.address();
  return (loop_->has_tls() ? "https://" : "http://") +
         (address.is_v6() ? '[' + address.to_string() + ']' : address.to_string()) + ':' +
         std::to_string(loop_->endpoint.port());
}

bool Listener::is_on_loopback() const { return loop_->endpoint.address().is_loopback(); }

void Listener::run(ConnectionSet& connections, const std::function<void()>& reload) {
  loop_->run(connections, reload);
}

}  // namespace envhost::server::http
