// What a call's error says when its answer was lost on the way.
#pragma once

#include <string>
#include <string_view>

namespace envhost::wire {

inline constexpr std::string_view may_have_run = "; this call may have run in part or in full";

// For a layer that reports the failure of a call of its own, where that would be read as said of
// the caller's.
inline std::string without_may_have_run(std::string_view message) {
  return std::string{message.substr(0, message.find(may_have_run))};
}

}  // namespace envhost::wire
