// --server and --environment: a pipeline of the remote backend alone.
#pragma once

#include "host/cli/invocation.hpp"

namespace envhost::host::cli {

// Fills in the server and the environment from their variables. Throws Error if the options clash.
void settle_server(Globals& globals, std::string_view command);

// For globals that name a server.
Pipeline served_pipeline(const Globals& globals);

}  // namespace envhost::host::cli
