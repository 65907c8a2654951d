#include "server/http/exchange.hpp"

#include <thread>

namespace envhost::server::http {
namespace {

constexpr std::int64_t max_held_bytes = 1024 * limits::mib;
// A small body is always accepted, so that large bodies cannot shut everyone out.
constexpr std::int64_t small_bytes = 64 * limits::kib;

// A source that can tell when a read would not block. A readable socket does not tell that, since
// it may hold only a chunk's header or half a TLS record. So a thread reads one piece ahead.
class ReadAhead final : public Source {
 public:
  using Read = std::function<std::size_t(std::span<char> buffer, int cancel_fd)>;

  ReadAhead(Read read, int cancel_fd)
      : either_{{stop_.fd(), EPOLLIN}, {cancel_fd, EPOLLIN}},
        thread_{[this, read = std::move(read)] { run(read); }} {}

  ~ReadAhead() override {
    {
      const std::scoped_lock lock{mutex_};
      stop_.raise();
      changed_.notify_all();
    }
    thread_.join();
  }

  std::size_t read(std::span<char> buffer) override {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !piece_.empty() || has_ended_; });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    const std::size_t count = piece_.copy(buffer.data(), buffer.size());
    piece_.remove_prefix(count);
    if (piece_.empty() && !has_ended_) {
      ready_.lower();
      changed_.notify_all();
    }
    return count;
  }

  [[nodiscard]] int ready_fd() const override { return ready_.fd(); }

 private:
  void run(const Read& read) {
    for (bool goes_on = true; goes_on;) {
      std::size_t count = 0;
      std::exception_ptr failure;
      try {
        count = read(buffer_, either_.fd());
      } catch (...) {
        failure = std::current_exception();
      }
      std::unique_lock lock{mutex_};
      piece_ = {buffer_.data(), count};
      failure_ = failure;
      has_ended_ = count == 0;
      ready_.raise();
      changed_.notify_all();
      changed_.wait(lock, [this] { return piece_.empty() || stop_.raised(); });
      goes_on = !has_ended_ && !stop_.raised();
    }
  }

  Flag ready_;
  Flag stop_;
  host::AnyOf either_;
  std::array<char, 65536> buffer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string_view piece_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::thread thread_;
};

// Each time that this many bytes of a body arrive, its timeout gains a millisecond.
constexpr std::int64_t slowest_bytes_per_ms = 4;

void check_size(std::uint64_t size, std::int64_t limit, const char* setting) {
  if (size > static_cast<std::uint64_t>(limit)) {
    throw HttpError{413, Code::too_large,
                    "the request's body is over " + ByteSize{limit}.text() +
                        "; send less at a time, or raise [server] " + setting};
  }
}

// Counts only the time spent waiting for the client, and not that spent on a slow environment.
class BodyTimeout {
 public:
  explicit BodyTimeout(std::int64_t timeout_ms) : max_{timeout_ms}, left_{max_} {}

  std::size_t spend_on(const auto& read) {
    const Clock::time_point start = Clock::now();
    const std::size_t count = read(start + left_);
    const std::chrono::microseconds earned{1000 * count / slowest_bytes_per_ms};
    left_ = std::min<Clock::duration>(left_ - (Clock::now() - start) + earned, max_);
    return count;
  }

 private:
  std::chrono::milliseconds max_;
  Clock::duration left_;
};

}  // namespace

void Admission::admit_call(const std::atomic<std::int64_t>& connections,
                           const std::function<bool()>& has_given_up) {
  std::unique_lock lock{mutex_};
  if (running_ + waiting_ >= max_calls_) {
    throw Error{Code::busy, std::to_string(max_calls_) + " calls are in flight; try again " +
                                "shortly, or raise [server] max_calls"};
  }
  const auto fits = [&] {
    return running_ == 0 || budget_.has_room_for(running_ + 1, connections);
  };
  // A new call queues behind the calls that already wait.
  for (bool is_next = waiting_ == 0; !is_next || !fits(); is_next = true) {
    ++waiting_;
    call_ended_.wait_for(lock, std::chrono::milliseconds{250});
    --waiting_;
    if (has_given_up()) {
      call_ended_.notify_one();
      throw Error{Code::cancelled, "the call was cancelled"};
    }
  }
  ++running_;
  if (waiting_ > 0 && fits()) {
    call_ended_.notify_one();
  }
}

void Admission::release_call() {
  const std::scoped_lock lock{mutex_};
  --running_;
  call_ended_.notify_one();
}

std::int64_t Admission::calls() const {
  const std::scoped_lock lock{mutex_};
  return running_ + waiting_;
}

void Admission::hold_bytes(std::int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (bytes > small_bytes && bytes_ + bytes > max_held_bytes) {
    throw Error{Code::busy,
                "the bodies of the requests in flight take 1 GiB; try again shortly, or send large "
                "contents as a stream"};
  }
  bytes_ += bytes;
}

void Admission::release_bytes(std::int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  bytes_ -= bytes;
}

class Exchange::BodySource final : public Source {
 public:
  BodySource(Exchange& exchange, Body kind)
      : exchange_{exchange}, kind_{kind}, timeout_{exchange.shared_.settings.client_timeout.ms} {
    if (kind != Body::upload) {
      ahead_.emplace(std::bind_front(&BodySource::receive, this), exchange.own_cancel_fd());
    }
  }

  std::size_t read(std::span<char> buffer) override {
    try {
      const std::size_t count =
          ahead_ ? ahead_->read(buffer) : receive(buffer, exchange_.own_cancel_fd());
      check_size(bytes_ += count, exchange_.shared_.settings.max_upload_size.bytes,
                 "max_upload_size");
      return count;
    } catch (...) {
      exchange_.body_failure_ = current_http_error();
      throw;
    }
  }

  [[nodiscard]] int ready_fd() const override { return ahead_ ? ahead_->ready_fd() : -1; }

 private:
  std::size_t receive(std::span<char> buffer, int cancel_fd) {
    const auto until = [&](Deadline deadline) {
      return exchange_.reader_.read_body(buffer, deadline, cancel_fd);
    };
    return kind_ == Body::interactive ? until({}) : timeout_.spend_on(until);
  }

  Exchange& exchange_;
  Body kind_;
  BodyTimeout timeout_;
  std::uint64_t bytes_ = 0;
  std::optional<ReadAhead> ahead_;
};

Exchange::Exchange(ServerState& shared, Socket& socket, RequestReader& reader,
                   const Cancellation& cancellation, RequestHead head)
    : shared_{shared},
      socket_{socket},
      reader_{reader},
      head_{std::move(head)},
      cancellation_{cancellation},
      responder_{socket,
                 {.stall_ms = shared.settings.client_timeout.ms,
                  .cancel_fd = own_cancel_fd(),
                  .takes_chunks = reader.takes_chunks(),
                  .wants_body = head_.method != "HEAD"}} {}

Exchange::~Exchange() {
  if (was_cancelled_) {
    cancellation_.flag.lower();
  }
  if (held_bytes_ > 0) {
    shared_.admission.release_bytes(held_bytes_);
  }
  if (is_endless_) {
    --shared_.endless;
  }
  if (is_admitted_) {
    shared_.admission.release_call();
  }
}

void Exchange::admit() {
  shared_.admission.admit_call(shared_.connections, [this] { return is_readable(cancel_fd()); });
  is_admitted_ = true;
}

void Exchange::mark_endless() {
  is_endless_ = true;
  if (2 * ++shared_.endless > shared_.settings.max_connections + 1) {
    throw Error{Code::busy, "endless streams hold half of the server's connections; close some"};
  }
}

void Exchange::begin_body(std::int64_t limit, const char* setting) {
  check_size(reader_.announced_size().value_or(0), limit, setting);
  if (!std::exchange(body_has_begun_, true) &&
      lower_case(head_.header("expect")) == "100-continue") {
    responder_.send_continue();
  }
}

std::string Exchange::read_body(std::optional<std::int64_t> size) {
  const std::int64_t limit = shared_.settings.max_body_size.bytes;
  check_size(static_cast<std::uint64_t>(size.value_or(0)), limit, "max_body_size");
  size ? begin_body(shared_.settings.max_upload_size.bytes, "max_upload_size")
       : begin_body(limit, "max_body_size");
  BodyTimeout timeout{shared_.settings.client_timeout.ms};
  const std::int64_t most = size.value_or(limit + 1);
  std::string body;
  std::size_t filled = 0;
  for (std::size_t count = 1; count > 0 && std::cmp_less(filled, most); filled += count) {
    // The buffer grows as bytes arrive, since announcing a large size costs a client nothing.
    if (filled == body.size()) {
      const std::int64_t room = std::min(std::max<std::int64_t>(2 * std::ssize(body), 1024), most);
      shared_.admission.hold_bytes(room - std::ssize(body));
      held_bytes_ += room - std::ssize(body);
      body.resize(static_cast<std::size_t>(room));
    }
    count = timeout.spend_on([&](Deadline deadline) {
      return reader_.read_body(std::span{body}.subspan(filled), deadline, own_cancel_fd());
    });
  }
  check_size(filled, limit, "max_body_size");
  body.resize(filled);
  return body;
}

Source& Exchange::stream_body(Body kind) {
  begin_body(shared_.settings.max_upload_size.bytes, "max_upload_size");
  source_ = std::make_unique<BodySource>(*this, kind);
  return *source_;
}

void Exchange::send(const Response& response) {
  source_.reset();
  responder_.send(response, shared_.closes_after_response || !reader_.wants_keep_alive() ||
                                !reader_.skip_ready_body());
}

bool Exchange::leaves_connection_usable() {
  source_.reset();
  return responder_.can_keep_alive() && reader_.wants_keep_alive() && reader_.skip_ready_body();
}

void Exchange::cancel() {
  was_cancelled_ = true;
  cancellation_.flag.raise();
}

}  // namespace envhost::server::http
