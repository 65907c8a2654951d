// An environment's operations as MCP tools.
#pragma once

#include "host/core/environment.hpp"
#include "host/mcp/clients.hpp"

namespace envhost::host::mcp {

// Results are the text between the braces of a tools/call result. Safe from many threads.
class Tools {
 public:
  // `connection` names the connection, if it outlasts one request.
  Tools(Environment& environment, const ToolOptions& options,
        std::optional<std::string> connection = {})
      : environment_{&environment}, options_{options}, connection_{std::move(connection)} {}

  [[nodiscard]] const ToolOptions& options() const { return options_; }
  [[nodiscard]] json::array list(const Client& client) const;
  // Null for an operation that is not offered. One that the core set leaves unlisted is found.
  [[nodiscard]] const Description* find(std::string_view name) const;

  // Runs a tool that find() gave. Blocks. A failure, or a result over `room` bytes, comes back as
  // an error result.
  [[nodiscard]] std::string call(const Description& tool, Request request, const Client& client,
                                 std::size_t room) const;

  [[nodiscard]] static std::string error_result(const Error& error);

 private:
  [[nodiscard]] bool offers(const Description& operation) const;

  Environment* environment_;
  ToolOptions options_;
  std::optional<std::string> connection_;
};

}  // namespace envhost::host::mcp
