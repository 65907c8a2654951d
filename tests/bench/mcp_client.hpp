// The leanest client of `envhost mcp`: a heavier one's own work would drown the figures.
#pragma once

#include <envhost/document.hpp>

#include "link/child_process.hpp"

namespace envhost::bench {

class McpClient {
 public:
  // Starts the server and shakes hands.
  McpClient(const std::string& settings_file, const std::string& state_dir);
  ~McpClient();

  // Returns the structured result. Throws if the call failed.
  json::object call(std::string_view tool, const json::object& arguments);
  // From the last request's first byte to its response's last.
  [[nodiscard]] double last_call_ms() const { return last_call_ms_; }

 private:
  json::object request(std::string_view method, const json::object& parameters);
  std::string read_line();

  Pipe requests_ = Pipe::make();
  Pipe responses_ = Pipe::make();
  link::ChildProcess server_;
  std::string unread_;
  std::int64_t last_id_ = 0;
  double last_call_ms_ = 0;
};

// The milliseconds that execute_command of `true` takes.
double run_true(McpClient& client);

}  // namespace envhost::bench
