// Times in results and events.
#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <string>

namespace envhost {

// RFC 3339 in UTC, to the millisecond: 2030-01-31T08:15:00.250Z
inline std::string timestamp(const timespec& time) {
  std::tm parts{};
  ::gmtime_r(&time.tv_sec, &parts);
  std::array<char, 40> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T.", &parts);
  const std::string milliseconds = std::to_string(1000 + (time.tv_nsec / 1'000'000));
  return std::string{text.data(), length} + milliseconds.substr(1) + 'Z';
}

inline timespec wall_time() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

}  // namespace envhost
