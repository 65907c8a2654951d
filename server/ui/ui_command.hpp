// The server behind `envhost ui`.
#pragma once

#include "host/cli/helper_programs.hpp"

namespace envhost::server::ui {

// Serves the page for one workspace, until SIGINT, SIGTERM or SIGHUP.
int serve_workspace(host::cli::Globals globals, const std::optional<std::string>& listen,
                    const std::function<void(const std::string& link)>& announce);

}  // namespace envhost::server::ui
