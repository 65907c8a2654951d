#include "server/http/exchange.hpp"

#include "server/http/read_ahead.hpp"

namespace envhost::host::http {
namespace {

// A body that is not interactive gets client_timeout, and a millisecond more for each of these.
constexpr std::int64_t slowest_bytes_per_ms = 4;

void check_size(std::uint64_t size, std::int64_t limit, const char* setting) {
  if (size > static_cast<std::uint64_t>(limit)) {
    throw Refusal{413, Code::too_large,
                  "the request's body is over " + ByteSize{limit}.text() +
                      "; send less at a time, or raise [server] " + setting};
  }
}

// Counts only the time spent waiting for the client, and not that of a slow environment.
class Patience {
 public:
  explicit Patience(std::int64_t timeout_ms) : most_{timeout_ms}, left_{most_} {}

  std::size_t spend_on(const auto& read) {
    const Clock::time_point start = Clock::now();
    const std::size_t count = read(start + left_);
    const std::chrono::microseconds earned{1000 * count / slowest_bytes_per_ms};
    left_ = std::min<Clock::duration>(left_ - (Clock::now() - start) + earned, most_);
    return count;
  }

 private:
  std::chrono::milliseconds most_;
  Clock::duration left_;
};

}  // namespace

class Exchange::BodySource final : public Source {
 public:
  BodySource(Exchange& exchange, bool is_interactive)
      : exchange_{exchange}, patience_{exchange.around_.settings.client_timeout.ms} {
    if (is_interactive) {
      ahead_.emplace(
          [&exchange](std::span<char> buffer, int cancel_fd) {
            return exchange.reader_.read_body(buffer, {}, cancel_fd);
          },
          exchange.own_cancel_fd());
    }
  }

  std::size_t read(std::span<char> buffer) override {
    try {
      const std::size_t count =
          ahead_ ? ahead_->read(buffer) : patience_.spend_on([&](Deadline deadline) {
            return exchange_.reader_.read_body(buffer, deadline, exchange_.own_cancel_fd());
          });
      check_size(bytes_ += count, exchange_.around_.settings.max_upload_size.bytes,
                 "max_upload_size");
      return count;
    } catch (...) {
      exchange_.body_failure_ = current_refusal();
      throw;
    }
  }

  [[nodiscard]] int ready_fd() const override { return ahead_ ? ahead_->ready_fd() : -1; }

 private:
  Exchange& exchange_;
  Patience patience_;
  std::uint64_t bytes_ = 0;
  std::optional<ReadAhead> ahead_;
};

Exchange::Exchange(Surroundings& around, Socket& socket, RequestReader& reader,
                   const Cancellation& cancellation, RequestHead head)
    : around_{around},
      socket_{socket},
      reader_{reader},
      head_{std::move(head)},
      cancellation_{cancellation},
      responder_{socket,
                 {.stall_ms = around.settings.client_timeout.ms,
                  .cancel_fd = own_cancel_fd(),
                  .takes_chunks = reader.takes_chunks(),
                  .wants_body = head_.method != "HEAD"}} {}

Exchange::~Exchange() {
  if (was_cancelled_) {
    cancellation_.flag.lower();
  }
  if (held_bytes_ > 0) {
    around_.admission.release_bytes(held_bytes_);
  }
  if (is_endless_) {
    --around_.endless;
  }
  if (is_admitted_) {
    around_.admission.release_call();
  }
}

void Exchange::admit() {
  around_.admission.admit_call(around_.connections, [this] { return is_readable(cancel_fd()); });
  is_admitted_ = true;
}

void Exchange::mark_endless() {
  is_endless_ = true;
  if (2 * ++around_.endless > around_.settings.max_connections + 1) {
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
  const std::int64_t limit = around_.settings.max_body_size.bytes;
  check_size(static_cast<std::uint64_t>(size.value_or(0)), limit, "max_body_size");
  size ? begin_body(around_.settings.max_upload_size.bytes, "max_upload_size")
       : begin_body(limit, "max_body_size");
  Patience patience{around_.settings.client_timeout.ms};
  const std::int64_t most = size.value_or(limit + 1);
  std::string body;
  std::size_t filled = 0;
  for (std::size_t count = 1; count > 0 && std::cmp_less(filled, most); filled += count) {
    // Grown as the bytes come, since announcing them costs a client nothing.
    if (filled == body.size()) {
      const std::int64_t room = std::min(std::max<std::int64_t>(2 * std::ssize(body), 1024), most);
      around_.admission.hold_bytes(room - std::ssize(body));
      held_bytes_ += room - std::ssize(body);
      body.resize(static_cast<std::size_t>(room));
    }
    count = patience.spend_on([&](Deadline deadline) {
      return reader_.read_body(std::span{body}.subspan(filled), deadline, own_cancel_fd());
    });
  }
  check_size(filled, limit, "max_body_size");
  body.resize(filled);
  return body;
}

Source& Exchange::stream_body(bool is_interactive) {
  begin_body(around_.settings.max_upload_size.bytes, "max_upload_size");
  source_ = std::make_unique<BodySource>(*this, is_interactive);
  return *source_;
}

void Exchange::send(const Response& response) {
  source_.reset();
  responder_.send(response,
                  around_.turns_away || !reader_.wants_to_stay() || !reader_.skip_ready_body());
}

bool Exchange::leaves_connection_usable() {
  source_.reset();
  return responder_.allows_another() && reader_.wants_to_stay() && reader_.skip_ready_body();
}

void Exchange::cancel() {
  was_cancelled_ = true;
  cancellation_.flag.raise();
}

}  // namespace envhost::host::http
