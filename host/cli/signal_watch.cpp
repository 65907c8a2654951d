#include "host/cli/signal_watch.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <thread>

namespace envhost::host::cli {

struct SignalWatch::State {
  void listen() {
    signals.async_wait([this](const boost::system::error_code& problem, int signal) {
      if (!problem) {
        handler(signal);
        listen();
      }
    });
  }

  boost::asio::io_context events{1};
  boost::asio::signal_set signals{events};
  std::function<void(int)> handler;
  std::jthread thread;
};

SignalWatch::SignalWatch(const std::vector<int>& signals, std::function<void(int)> handler)
    : state_{std::make_unique<State>()} {
  state_->handler = std::move(handler);
  for (const int signal : signals) {
    struct sigaction now{};
    if (::sigaction(signal, nullptr, &now) != 0 || now.sa_handler != SIG_IGN) {
      state_->signals.add(signal);
    }
  }
  state_->listen();
  state_->thread = std::jthread{[state = state_.get()] { state->events.run(); }};
}

SignalWatch::~SignalWatch() { state_->events.stop(); }

}  // namespace envhost::host::cli
