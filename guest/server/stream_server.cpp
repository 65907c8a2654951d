#include "guest/server/stream_server.hpp"

#include <sys/epoll.h>

#include <csignal>
#include <thread>

#include "guest/guest_state.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

using wire::Type;

constexpr int spare_workers = 2;
constexpr int worker_idle_ms = 10'000;

}  // namespace

std::shared_ptr<StreamServer> StreamServer::start(GuestState& state, Fd input, Fd output,
                                                  std::function<void()> on_end) {
  std::shared_ptr<StreamServer> server{
      new StreamServer{state, std::move(input), std::move(output), std::move(on_end)}};
  server->add_worker();
  return server;
}

StreamServer::StreamServer(GuestState& state, Fd input, Fd output, std::function<void()> on_end)
    : state_{state},
      input_{std::move(input)},
      writer_{std::move(output)},
      on_end_{std::move(on_end)},
      epoll_{Fd::checked(::epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance")} {
  watch_input(EPOLL_CTL_ADD, EPOLLIN | EPOLLONESHOT);
}

StreamServer::~StreamServer() { state_.events.unsubscribe(this); }

void StreamServer::finish() {
  cancel_all();
  std::unique_lock lock{mutex_};
  call_ended_.wait_for(lock, std::chrono::seconds{1}, [this] { return calls_.empty(); });
}

void StreamServer::add_worker() {
  std::thread{[self = shared_from_this()] { self->work(); }}.detach();
  ++idle_workers_;
}

void StreamServer::work() {
  while (!ended_) {
    epoll_event ready{};
    const bool is_extra = idle_workers_ > spare_workers;
    const int count = ::epoll_wait(epoll_.get(), &ready, 1, is_extra ? worker_idle_ms : -1);
    if (count > 0) {
      run_all(read_requests());
    } else if (count == 0) {
      if (--idle_workers_ >= spare_workers) {
        return;
      }
      ++idle_workers_;
    }
  }
}

void StreamServer::watch_input(int operation, std::uint32_t events) {
  epoll_event interest{.events = events};
  if (::epoll_ctl(epoll_.get(), operation, input_.get(), &interest) != 0) {
    throw system_failure("cannot watch the stream");
  }
}

StreamServer::Calls StreamServer::read_requests() {
  const std::lock_guard lock{read_mutex_};
  if (ended_) {
    return {};
  }
  try {
    Calls requests;
    const std::size_t count = read_some(input_.get(), decoder_.space());
    if (count == 0) {
      throw Error{Code::unavailable, "the stream has ended"};
    }
    decoder_.fill(count);
    while (const std::optional<wire::Frame> frame = decoder_.next()) {
      accept(*frame, requests);
    }
    watch_input(EPOLL_CTL_MOD, EPOLLIN | EPOLLONESHOT);
    return requests;
  } catch (const std::exception&) {
    ended_ = true;
    state_.events.unsubscribe(this);
    cancel_all();
    on_end_();
    // This descriptor stays ready, so that each idle worker wakes and leaves.
    epoll_event always{.events = EPOLLIN};
    end_.raise();
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, end_.fd(), &always);
    return {};
  }
}

void StreamServer::accept(const wire::Frame& frame, Calls& requests) {
  if (frame.type > Type::cancel) {
    throw Error{Code::unavailable, "a frame that only the guest may send"};
  }
  if (frame.type == Type::part) {
    assembler_.add(frame);
  } else if (frame.type == Type::request) {
    accept_request(frame, requests);
  } else {
    const std::lock_guard lock{mutex_};
    if (const auto call = calls_.find(frame.call); call != calls_.end()) {
      call->second->receive(frame);
    }
  }
}

void StreamServer::accept_request(const wire::Frame& frame, Calls& requests) {
  std::optional<std::string> request = assembler_.finish(frame);
  std::unique_lock lock{mutex_};
  // With two calls of one number, the first could not be cancelled, and the host could not tell the
  // answers apart.
  if (calls_.contains(frame.call)) {
    throw Error{Code::unavailable, "a request with the number of a running call"};
  }
  try {
    if (!request) {
      throw Error{Code::busy,
                  "too many large requests are on their way at once; send this one again, or send "
                  "large contents as a byte stream"};
    }
    auto call = std::make_shared<ServedCall>(writer_, frame.call, std::move(*request));
    requests.push_back(calls_[frame.call] = std::move(call));
  } catch (...) {
    lock.unlock();
    send_failure(writer_, frame.call, current_error());
  }
}

void StreamServer::run_all(const Calls& requests) {
  for (const std::shared_ptr<ServedCall>& call : requests) {
    const bool is_last = call == requests.back();
    try {
      if (!is_last) {
        std::thread{[self = shared_from_this(), call] { self->run(*call); }}.detach();
        continue;
      }
      if (--idle_workers_ <= 0) {
        add_worker();
      }
      run(*call);
    } catch (const std::system_error&) {
      send_failure(writer_, call->id(),
                   {Code::busy, "the environment is at its limit of processes and threads"});
      forget(*call);
    }
    idle_workers_ += is_last ? 1 : 0;
  }
}

void StreamServer::run(ServedCall& call) {
  call.serve([&](Call& request) {
    try {
      if (!shutting_down_) {
        return answer(request, call);
      }
    } catch (const Error& error) {
      if (!shutting_down_ || error.code() != Code::cancelled) {
        throw;
      }
    }
    throw Error{Code::unavailable, "the environment was stopped while this call ran"};
  });
  forget(call);
}

void StreamServer::forget(const ServedCall& call) {
  const std::lock_guard lock{mutex_};
  calls_.erase(call.id());
  call_ended_.notify_all();
}

Result StreamServer::answer(Call& call, ServedCall& served) {
  if (call.operation == wire::Configure::about.name) {
    const auto session =
        std::make_shared<Session>(state_, from_object<wire::Configure>(call.arguments.object()));
    state_.events.subscribe(
        this, [this](const std::string& event) { writer_.send({Type::event, 0, event}); });
    const std::lock_guard lock{mutex_};
    session_ = session;
    return to_object(
        wire::Configure::Result{session->workspace.working_directory(), session->workspace.path()});
  }
  if (call.operation == wire::ShutDown::about.name) {
    shut_down();
    return {};
  }
  std::unique_lock lock{mutex_};
  const std::shared_ptr<Session> session = session_;
  lock.unlock();
  if (!session) {
    throw Error{Code::internal, "the first call on a guest stream must be configure"};
  }
  return route(*session, call, served);
}

void StreamServer::shut_down() {
  // The calls are cancelled first, or they would report their killed commands as finished.
  shutting_down_ = true;
  cancel_all();
  state_.keepers.end_all();
  ::kill(::getpid(), SIGTERM);
}

void StreamServer::cancel_all() {
  const std::lock_guard lock{mutex_};
  for (const auto& [id, call] : calls_) {
    call->cancel();
  }
}

}  // namespace envhost::guest
