// What `envhost run` and the guest agree on, to give a confined program job control.
#pragma once

#include <string_view>

namespace envhost::wire {

inline constexpr const char* confined_guest = "/.envhost/envhost-guest";
// The request that says the program has stopped. Its answer comes when the program is to go on.
inline constexpr std::string_view program_stopped = "stopped";

}  // namespace envhost::wire
