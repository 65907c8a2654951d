// The commands of [server.start_commands], which prepare each new environment of a pipeline.
#pragma once

#include "server/fleet/catalogue.hpp"

namespace envhost::server {

// Throws for a key that names no pipeline, since its command would never run.
void check_start_commands(const Settings& settings, const Catalogue& catalogue);

// Does nothing if the pipeline has no command. Throws if the command fails.
void run_start_command(const Settings& settings, const Catalogue& catalogue,
                       const std::string& pipeline, Environment& environment, int cancel_fd);

}  // namespace envhost::server
