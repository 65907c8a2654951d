// When a paced process must wait for its readers.
#pragma once

#include <envhost/fd.hpp>
#include <map>
#include <memory>

#include "guest/process/output_log.hpp"

namespace envhost::guest {

// It waits long for its furthest reader, and briefly for each other one that has a name. Its
// owner's lock guards it.
class Pace {
  using Offsets = std::array<std::size_t, 2>;

  struct Place {
    Offsets offsets{};
    int reads_under_way = 0;
    Clock::time_point last_read = Clock::now();

    // Until when the process waits for whoever is here.
    [[nodiscard]] Clock::time_point hold(std::size_t stream, const OutputLog& log,
                                         Clock::duration patience) const;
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
    Reader(std::shared_ptr<Pace> pace, const std::optional<std::string>& name,
           const ProcessOutput& request);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    void note_given(const ProcessOutput::Result& result);

   private:
    std::shared_ptr<Pace> pace_;
    Place nameless_;
    Place* place_ = &nameless_;
  };

 private:
  // Null if there are too many.
  Place* place_of(const std::string& name);

  Flag news_;
  Place furthest_;
  std::map<std::string, Place> named_;
};

}  // namespace envhost::guest
