// MCP has two generations. Legacy clients settle the version once, with `initialize`; modern ones
// state it in every request. This is all that differs between them.
#pragma once

#include "host/mcp/jsonrpc.hpp"

namespace envhost::host::mcp {

enum class Generation : std::uint8_t { legacy, modern };

inline constexpr std::string_view modern_version = "2026-07-28";
inline constexpr std::array<std::string_view, 4> legacy_versions{"2025-11-25", "2025-06-18",
                                                                 "2025-03-26", "2024-11-05"};
inline constexpr std::string_view version_with_batches = "2025-03-26";

// Whether a request's params name a version.
bool is_modern(const json::object& params);
std::string_view version_of(const json::object& params);
// Empty if the request does not say.
std::string_view client_name_in(const json::object& params);
std::optional<Fault> check_modern(const json::object& params);
Fault unsupported_version(std::string_view version);

// Returns the requested version if it is supported, and otherwise the newest legacy version.
std::string_view choose_legacy_version(std::string_view requested);

json::object initialize_result(std::string_view version, bool has_undo);
json::object discover_result(bool has_undo);
json::object list_result(Generation generation, json::array tools);

// The whole reply, given the members of its result.
std::string reply_in(Generation generation, const json::value& id, std::string members);

}  // namespace envhost::host::mcp
