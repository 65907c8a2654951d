// Marks a call that a layer makes for its own needs, so that rules for callers do not apply to it.
#pragma once

#include <string_view>

namespace envhost::wire {

// A key of the context. No front end lets a caller set it.
inline constexpr std::string_view own_call_key = "layersOwnCall";

}  // namespace envhost::wire
