#include "guest/process/pipes.hpp"

#include <envhost/streams.hpp>

#include "guest/process/job.hpp"

namespace envhost::guest {
namespace {

constexpr std::size_t chunk_bytes = 64 * limits::kib;
constexpr std::int64_t straggler_ms = 50;

}  // namespace

OutputPipes::OutputPipes(Fd out, Fd err) : fds_{std::move(out), std::move(err)} {
  for (const Fd& fd : fds_) {
    if (fd) {
      ::fcntl(fd.get(), F_SETFL, O_NONBLOCK);
    }
  }
}

std::size_t OutputPipes::pass(std::size_t index, Sink& sink) {
  Fd& fd = fds_.at(index);
  std::array<char, chunk_bytes> buffer;
  const ssize_t count = fd ? ::read(fd.get(), buffer.data(), buffer.size()) : 0;
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) {
      fd.reset();  // a terminal ends with EIO
    }
    return 0;
  }
  const auto size = static_cast<std::size_t>(count);
  if (index == 0 && widener_) {
    widener_->count(fd.get(), size);
  }
  sink.write(index == 0 ? Channel::data : Channel::stderr_data, {buffer.data(), size});
  return size;
}

void OutputPipes::pass_ready(std::span<const pollfd> polled, Sink& sink) {
  for (std::size_t index = 0; index < fds_.size(); ++index) {
    if (polled[index].revents != 0) {
      pass(index, sink);
    }
  }
}

void OutputPipes::drain(Sink& sink) {
  // No pipe holds more than this, so anything beyond it comes from a child that is still printing.
  constexpr std::size_t most = limits::mib;
  for (std::size_t index = 0; index < fds_.size(); ++index) {
    for (std::size_t total = 0, count = 1; count > 0 && total <= most; total += count) {
      count = pass(index, sink);
    }
  }
}

void OutputPipes::drain_briefly(Sink& sink) {
  const Deadline deadline = after_ms(straggler_ms);
  while ((fds_[0] || fds_[1]) && Clock::now() < deadline) {
    std::array fds{watch_out(), watch_err()};
    poll_until(fds, deadline);
    pass_ready(fds, sink);
  }
}

void OutputPipes::discard(Job& job, int stop_fd) {
  if (std::exchange(widener_, std::nullopt)) {
    ::fcntl(fds_[0].get(), F_SETPIPE_SZ, static_cast<int>(chunk_bytes));
  }
  FunctionSink nowhere{[](Channel, std::string_view) {}};
  while (!job.is_over()) {
    std::array fds{watch_out(), watch_err(), pollfd{job.report_fd(), POLLIN, 0},
                   pollfd{stop_fd, POLLIN, 0}};
    poll_until(fds, {});
    pass_ready(fds, nowhere);
    if (fds[2].revents != 0) {
      job.update();
    }
    if (fds[3].revents != 0) {
      return;
    }
  }
}

pollfd InputFeeder::watch() const {
  if (is_done()) {
    return {-1, 0, 0};
  }
  return is_idle() ? pollfd{source_->ready_fd(), POLLIN, 0} : pollfd{fd_, POLLOUT, 0};
}

void InputFeeder::step() {
  if (is_idle()) {
    pending_.resize(chunk_bytes);
    pending_.resize(source_->read(pending_));
    written_ = 0;
    if (pending_.empty()) {
      source_ = nullptr;
      return;
    }
  }
  const ssize_t count = ::write(fd_, pending_.data() + written_, pending_.size() - written_);
  if (count >= 0) {
    written_ += static_cast<std::size_t>(count);
    fed_ += count;
  } else if (errno != EAGAIN) {
    refused_ = true;
  }
}

}  // namespace envhost::guest
