// The guest's ends of a command's standard streams, for use in a poll loop.
#pragma once

#include <envhost/call.hpp>

#include "wire/wide_buffers.hpp"

namespace envhost::guest {

class Job;

class OutputPipes {
 public:
  // With a terminal, `err` is not open.
  OutputPipes(Fd out, Fd err);

  [[nodiscard]] pollfd watch_out() const { return {fds_[0].get(), POLLIN, 0}; }
  [[nodiscard]] pollfd watch_err() const { return {fds_[1].get(), POLLIN, 0}; }

  // Lets stdout's pipe grow if much comes through it, until discard(). Do not use this for a
  // process that may run for days.
  void expect_bulk() { widener_.emplace(); }
  // Reads the pipes that are ready. `polled` starts with watch_out() and watch_err().
  void pass_ready(std::span<const pollfd> polled, Sink& sink);
  // Passes on all that the pipes hold now.
  void drain(Sink& sink);
  // Reads for a moment more, when a command has ended and its children have not. `cmd > >(tee log)`
  // can then finish, while a server started with & does not hold the call up.
  void drain_briefly(Sink& sink);
  // Keeps the job from blocking on its output, until it is over or `stop_fd` is readable.
  void discard(Job& job, int stop_fd = -1);

 private:
  std::size_t pass(std::size_t index, Sink& sink);

  std::array<Fd, 2> fds_;
  std::optional<PipeWidener> widener_;
};

// Feeds a text and then a call's byte source into a borrowed, non-blocking descriptor.
class InputFeeder {
 public:
  InputFeeder(int fd, std::string text, Source* source)
      : fd_{fd}, pending_{std::move(text)}, source_{source} {}

  [[nodiscard]] bool is_done() const { return refused_ || (is_idle() && source_ == nullptr); }
  // Everything so far has been written.
  [[nodiscard]] bool is_idle() const { return written_ == pending_.size(); }
  // The reader has closed its end.
  [[nodiscard]] bool was_refused() const { return refused_; }
  [[nodiscard]] std::int64_t bytes_fed() const { return fed_; }

  [[nodiscard]] pollfd watch() const;
  // Call this when poll finds watch() ready.
  void step();

 private:
  int fd_;
  std::string pending_;
  std::size_t written_ = 0;
  Source* source_;
  std::int64_t fed_ = 0;
  bool refused_ = false;
};

}  // namespace envhost::guest
