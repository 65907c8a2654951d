// MCP on standard input and output.
#pragma once

#include "host/core/environment.hpp"

namespace envhost::host::mcp {

struct StdioOptions {
  bool operator_tools = false;
};

// Serves until the end of input, SIGTERM or SIGINT, and gives the exit code. No call is in flight
// when it returns. Descriptor 0 is left as /dev/null, and 1 as standard error.
int serve_stdio(Environment& environment, const StdioOptions& options);

}  // namespace envhost::host::mcp
