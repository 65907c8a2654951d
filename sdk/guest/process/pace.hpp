// When a paced process must wait for its readers.
#pragma once

#include <envhost/fd.hpp>
#include <list>
#include <memory>

#include "guest/process/output_log.hpp"

namespace envhost::guest {

// It waits long for its fastest reader, and briefly for each other one that follows it. Readers
// have no names: one is known again by asking for the offsets that it was given. The owner's lock
// guards all of this.
class Pace {
  using Offsets = std::array<std::size_t, 2>;

  struct Place {
    Offsets offsets;
    // Otherwise whoever peeks at the start again and again would hold the process for ever.
    bool follows;
    Deadline left_at;  // empty during a read
  };

 public:
  // Readable when a hold may have ended.
  [[nodiscard]] const Flag& news() const { return news_; }

  // Until when that stream's pipe is to be left alone. Empty if it may be read.
  [[nodiscard]] Deadline hold(std::size_t stream, const OutputLog& log) const;

  // A call that waits for output counts as reading for as long as it waits.
  class Reader {
   public:
    // With no `pace`, it does nothing.
    Reader(std::shared_ptr<Pace> pace, const ProcessOutput& request,
           const std::array<OutputLog, 2>& logs);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    void note_given(const ProcessOutput::Result& result);

   private:
    std::shared_ptr<Pace> pace_;
    std::list<Place>::iterator place_;
  };

 private:
  Flag news_;
  Offsets given_{};
  std::list<Place> places_;  // oldest first
  Clock::time_point last_read_ = Clock::now();
};

}  // namespace envhost::guest
