// Fits the output of commands and processes to a model. Output is rendered before it is cut to
// size, since a progress bar that fills a result with its redrawings is one line on a screen.
#pragma once

#include "host/core/environment.hpp"
#include "host/mcp/clients.hpp"

namespace envhost::host::mcp {

// Output that fits the client's limit comes back exactly, for programs to read.
json::object execute_for_model(Environment& environment, Request request, const Client& client);

json::object read_output_for_model(Environment& environment, Request request, const Client& client);

}  // namespace envhost::host::mcp
