// The limits of the MCP front end. docs/reference/mcp.md lists them.
#pragma once

#include <chrono>
#include <cstddef>
#include <envhost/limits.hpp>

namespace envhost::host::mcp {

inline constexpr std::size_t max_message_bytes = limits::message_bytes;
inline constexpr std::size_t max_id_bytes = 1024;
inline constexpr std::size_t max_batch_size = 64;
// Each call holds a thread and a few descriptors, of which many systems give only 1024.
inline constexpr std::size_t max_calls_in_flight = 256;
inline constexpr std::size_t max_bytes_in_flight = 2 * max_message_bytes;

// Clients close the connection at 10 MiB.
inline constexpr std::size_t max_result_bytes = 9 * limits::mib;
inline constexpr std::size_t max_error_bytes = 8 * limits::kib;
inline constexpr std::int64_t default_output_bytes = 30'000;
// A result carries its output twice, and base64 adds a third.
inline constexpr std::int64_t max_output_bytes = 3 * limits::mib;
// This much of a command's output is rendered before it is cut to size.
inline constexpr std::int64_t rendered_output_bytes = 512 * limits::kib;
// 5 MB in base64, the most that common models take.
inline constexpr std::int64_t max_image_bytes = 3'750'000;
// A model's API refuses the whole conversation for an image that is wider or higher.
inline constexpr std::uint32_t max_image_side = 8000;

inline constexpr std::chrono::milliseconds progress_interval{100};
// Many clients give up on a call after 60 s with no progress.
inline constexpr std::chrono::seconds heartbeat_interval{10};
inline constexpr std::size_t max_progress_bytes = 2000;

}  // namespace envhost::host::mcp
