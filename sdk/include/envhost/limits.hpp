// Limits that more than one part must agree on. docs/reference/limits.md lists every limit.
#pragma once

#include <cstdint>

namespace envhost::limits {

inline constexpr std::int64_t kib = 1024;
inline constexpr std::int64_t mib = 1024 * kib;

// One call's arguments or result as JSON: room for the largest read, in base64.
inline constexpr std::int64_t message_bytes = 160 * mib;
inline constexpr std::int64_t read_bytes = 100 * mib;
inline constexpr std::int64_t default_output_bytes = 10 * mib;
inline constexpr std::int64_t calls_in_flight = 1024;
inline constexpr std::int64_t wait_ms = 600'000;
inline constexpr std::int64_t timeout_ms = std::int64_t{30} * 24 * 3600 * 1000;

}  // namespace envhost::limits
