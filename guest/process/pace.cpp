#include "guest/process/pace.hpp"

namespace envhost::guest {
namespace {

// The rest of the ring is for what is drained from the pipes when the process ends.
constexpr std::size_t most_unread = OutputLog::capacity - (1536 * limits::kib);
constexpr std::chrono::seconds patience_with_furthest{10};
constexpr std::chrono::seconds patience_with_others{3};
constexpr std::size_t most_named = 256;

std::array<std::size_t, 2> offsets_in(const auto& message) {
  return {static_cast<std::size_t>(message.stdout_offset),
          static_cast<std::size_t>(message.stderr_offset)};
}

}  // namespace

Clock::time_point Pace::Place::hold(std::size_t stream, const OutputLog& log,
                                    Clock::duration patience) const {
  if (offsets.at(stream) + most_unread > log.end()) {
    return {};
  }
  return (reads_under_way > 0 ? Clock::now() : last_read) + patience;
}

Deadline Pace::hold(std::size_t stream, const OutputLog& log) const {
  Clock::time_point until = furthest_.hold(stream, log, patience_with_furthest);
  for (const auto& [name, place] : named_) {
    until = std::max(until, place.hold(stream, log, patience_with_others));
  }
  return until > Clock::now() ? Deadline{until} : Deadline{};
}

Pace::Place* Pace::place_of(const std::string& name) {
  std::erase_if(named_, [now = Clock::now()](const auto& entry) {
    return entry.second.reads_under_way == 0 && entry.second.last_read + patience_with_others < now;
  });
  return named_.size() < most_named || named_.contains(name) ? &named_[name] : nullptr;
}

Pace::Reader::Reader(std::shared_ptr<Pace> pace, const std::optional<std::string>& name,
                     const ProcessOutput& request)
    : pace_{std::move(pace)} {
  if (!pace_) {
    return;
  }
  if (Place* const own = name ? pace_->place_of(*name) : nullptr) {
    place_ = own;
  }
  place_->offsets = offsets_in(request);
  ++place_->reads_under_way;
  ++pace_->furthest_.reads_under_way;
}

Pace::Reader::~Reader() {
  if (pace_) {
    for (Place* place : {place_, &pace_->furthest_}) {
      --place->reads_under_way;
      place->last_read = Clock::now();
    }
  }
}

void Pace::Reader::note_given(const ProcessOutput::Result& result) {
  if (pace_) {
    const Offsets given = place_->offsets = offsets_in(result);
    Offsets& furthest = pace_->furthest_.offsets;
    furthest = {std::max(furthest[0], given[0]), std::max(furthest[1], given[1])};
    pace_->news_.raise();
  }
}

}  // namespace envhost::guest
