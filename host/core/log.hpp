// Diagnostics on stderr. ENVHOST_LOG sets the level: debug, info, warning (default), error or off.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::host {

void log(LogLevel level, std::string_view message);

}  // namespace envhost::host
