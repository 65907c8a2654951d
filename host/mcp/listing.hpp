// How an operation is listed as a tool. A model reads the whole list with every request, so the
// standard operations are described much more briefly here than in the reference.
#pragma once

#include <envhost/operation.hpp>

namespace envhost::host::mcp {

// Everything but the output schema. `lists_user` says whether calls may name a user.
json::object tool_of(const Description& operation, bool lists_user);

// Whether the tool is one of the few that ordinary work needs.
bool is_core_tool(std::string_view name);

bool is_operator_only(const json::object& property);

}  // namespace envhost::host::mcp
