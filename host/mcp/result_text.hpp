// A tool's result as the text that a model reads.
//
// Source and output stand as they are, not escaped in JSON, and envhost's own remarks stand in
// square brackets. Nothing that is empty or at its default is shown. A field that is not known
// here, such as one that a plugin has added, follows as JSON.
#pragma once

#include "host/mcp/clients.hpp"
#include "host/mcp/reading.hpp"

namespace envhost::host::mcp {

// Keeps only the arguments that text_of() looks at, since the others may be large.
json::object arguments_for_text(const json::object& arguments);

std::string text_of(const Description& tool, const json::object& arguments, ToolResult result,
                    const Client& client);

}  // namespace envhost::host::mcp
