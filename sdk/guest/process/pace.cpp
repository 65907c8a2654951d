#include "guest/process/pace.hpp"

namespace envhost::guest {
namespace {

// The rest of the ring is for what is drained from the pipes when the process ends.
constexpr std::size_t most_unread = OutputLog::capacity - (1536 * limits::kib);
constexpr std::chrono::seconds patience_with_fastest{10};
constexpr std::chrono::seconds patience_with_others{3};
constexpr std::size_t most_places = 256;

std::array<std::size_t, 2> offsets_in(const auto& message) {
  return {static_cast<std::size_t>(message.stdout_offset),
          static_cast<std::size_t>(message.stderr_offset)};
}

}  // namespace

Deadline Pace::hold(std::size_t stream, const OutputLog& log) const {
  const Clock::time_point now = Clock::now();
  const auto is_far_behind = [&](const Offsets& offsets) {
    return offsets.at(stream) + most_unread <= log.end();
  };
  Clock::time_point until = now;
  Clock::time_point last_read = last_read_;
  for (const Place& place : places_) {
    const Clock::time_point seen = place.left_at.value_or(now);
    last_read = std::max(last_read, seen);
    if (place.follows && is_far_behind(place.offsets)) {
      until = std::max(until, seen + patience_with_others);
    }
  }
  if (is_far_behind(given_)) {
    until = std::max(until, last_read + patience_with_fastest);
  }
  return until > now ? Deadline{until} : Deadline{};
}

Pace::Reader::Reader(std::shared_ptr<Pace> pace, const ProcessOutput& request,
                     const std::array<OutputLog, 2>& logs)
    : pace_{std::move(pace)} {
  if (!pace_) {
    return;
  }
  std::list<Place>& places = pace_->places_;
  const Offsets asked = offsets_in(request);
  auto earlier = std::ranges::find_if(
      places, [&](const Place& place) { return place.left_at && place.offsets == asked; });
  const bool follows = earlier != places.end() || asked == Offsets{logs[0].end(), logs[1].end()};
  if (earlier == places.end() && places.size() >= most_places) {
    earlier = std::ranges::find_if(places, [](const Place& place) { return !!place.left_at; });
  }
  if (earlier != places.end()) {
    places.erase(earlier);
  }
  place_ = places.insert(places.end(), {asked, follows, {}});
}

Pace::Reader::~Reader() {
  if (pace_) {
    place_->left_at = pace_->last_read_ = Clock::now();
  }
}

void Pace::Reader::note_given(const ProcessOutput::Result& result) {
  if (pace_) {
    const Offsets given = place_->offsets = offsets_in(result);
    pace_->given_ = {std::max(pace_->given_[0], given[0]), std::max(pace_->given_[1], given[1])};
    pace_->news_.raise();
  }
}

}  // namespace envhost::guest
