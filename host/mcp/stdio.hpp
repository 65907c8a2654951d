// MCP on standard input and output.
#pragma once

#include "host/core/environment.hpp"
#include "host/mcp/clients.hpp"

namespace envhost::host::mcp {

// Serves until the end of input, SIGTERM or SIGINT, and gives the exit code. No call is in flight
// when it returns. Descriptor 0 is left as /dev/null, and 1 as standard error.
int serve_stdio(Environment& environment, const ToolOptions& options);

}  // namespace envhost::host::mcp
