// An environment's operations as MCP tools.
#pragma once

#include "host/core/environment.hpp"

namespace envhost::host::mcp {

// Results are the text between the braces of a tools/call result. Safe from many threads.
class Tools {
 public:
  // `client` names the connection, if it outlasts one request.
  Tools(Environment& environment, bool operator_tools, std::optional<std::string> client = {})
      : environment_{&environment}, operator_tools_{operator_tools}, client_{std::move(client)} {}

  [[nodiscard]] json::array list() const;
  // Null for an operation that is not offered.
  [[nodiscard]] const Description* find(std::string_view name) const;

  // Runs a tool that find() gave. Blocks. A failure, or a result over `room` bytes, comes back as
  // an error result.
  [[nodiscard]] std::string call(const Description& tool, Request request, std::size_t room) const;

  [[nodiscard]] static std::string error_result(const Error& error);

 private:
  [[nodiscard]] bool offers(const Description& operation) const;

  Environment* environment_;
  bool operator_tools_;
  std::optional<std::string> client_;
};

}  // namespace envhost::host::mcp
