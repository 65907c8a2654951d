// Diagnostics on stderr. ENVHOST_LOG sets the level: debug, info, warning (default), error or off.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::host {

// Only a structured log shows the fields.
void log(LogLevel level, std::string_view message, const json::object& fields = {});
bool is_logged(LogLevel level);

// From now on the log is JSON lines, at the level info by default, and drops lines rather than wait
// for its reader. Make it before other threads exist. Its end gives the last lines a moment.
class StructuredLog {
 public:
  StructuredLog();
  StructuredLog(const StructuredLog&) = delete;
  StructuredLog& operator=(const StructuredLog&) = delete;
  ~StructuredLog();
};

}  // namespace envhost::host
