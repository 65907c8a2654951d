// Diagnostics on stderr. ENVHOST_LOG sets the level: debug, info, warning (default), error or off.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::host {

// Only a structured log shows the fields.
void log(LogLevel level, std::string_view message, const json::object& fields = {});
bool is_logged(LogLevel level);

// Switches the log to JSON lines, at the level info by default. A slow reader loses lines and
// delays nobody. Construct this before other threads exist. Destruction flushes for up to 1 s.
class StructuredLog {
 public:
  StructuredLog();
  StructuredLog(const StructuredLog&) = delete;
  StructuredLog& operator=(const StructuredLog&) = delete;
  ~StructuredLog();
};

}  // namespace envhost::host
