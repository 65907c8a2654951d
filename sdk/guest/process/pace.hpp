// When a paced process must wait for its fastest reader.
#pragma once

#include <envhost/fd.hpp>
#include <memory>

#include "guest/process/output_log.hpp"

namespace envhost::guest {

// Its owner's lock guards it.
class Pace {
 public:
  // Readable when a hold may have ended.
  [[nodiscard]] const Flag& news() const { return news_; }

  // Until when that stream's pipe is to be left alone. Empty if it may be read.
  [[nodiscard]] Deadline hold(std::size_t stream, const OutputLog& log) const {
    const Clock::time_point now = Clock::now();
    const Clock::time_point end = (readers_ > 0 ? now : last_read_) + patience;
    return log.end() - given_.at(stream) >= most_unread && now < end ? Deadline{end} : Deadline{};
  }

  void note_given(const ProcessOutput::Result& result) {
    given_[0] = std::max(given_[0], static_cast<std::size_t>(result.stdout_offset));
    given_[1] = std::max(given_[1], static_cast<std::size_t>(result.stderr_offset));
    news_.raise();
  }

  // A call that waits for output counts as reading for as long as it waits.
  class Reader {
   public:
    explicit Reader(std::shared_ptr<Pace> pace) : pace_{std::move(pace)} {
      if (pace_) {
        ++pace_->readers_;
      }
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
      if (pace_) {
        --pace_->readers_;
        pace_->last_read_ = Clock::now();
      }
    }

   private:
    std::shared_ptr<Pace> pace_;
  };

 private:
  // The rest of the ring is for what is drained from the pipes when the process ends.
  static constexpr std::size_t most_unread = OutputLog::capacity - (1536 * limits::kib);
  static constexpr std::chrono::seconds patience{10};

  Flag news_;
  std::array<std::size_t, 2> given_{};
  int readers_ = 0;
  Clock::time_point last_read_ = Clock::now();
};

}  // namespace envhost::guest
