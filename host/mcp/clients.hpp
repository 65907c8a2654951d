// What differs between MCP clients, beyond the protocol. tests/e2e/agents checks it against the
// real programs.
#pragma once

#include <boost/describe/enum.hpp>
#include <optional>
#include <string_view>

#include "host/mcp/limits.hpp"

namespace envhost::host::mcp {

enum class ResultForm : std::uint8_t {
  by_client,
  text,        // text alone
  structured,  // structuredContent beside the text
};
BOOST_DESCRIBE_ENUM(ResultForm, by_client, text, structured)

// What the user has chosen.
struct ToolOptions {
  bool operator_tools = false;
  bool core_tools = false;
  ResultForm results = ResultForm::by_client;
  std::optional<std::int64_t> longest_call_ms{};  // 0 is no limit
};

struct Client {
  bool gets_structured_content = true;
  std::int64_t output_bytes = default_output_bytes;
  std::int64_t longest_call_ms = 0;
};

// `name` is the one in the client's clientInfo.
inline Client client_named(std::string_view name, const ToolOptions& options) {
  Client client;
  // Both show a model structuredContent in place of the text, and Codex in place of an image too.
  if (name == "codex-mcp-client") {
    // It may cut the middle out of a result at 12 kB, and it gives up on a call after 300 s.
    client = {.gets_structured_content = false, .output_bytes = 10'000, .longest_call_ms = 280'000};
  } else if (name == "claude-code") {
    client.gets_structured_content = false;
  }
  if (options.results != ResultForm::by_client) {
    client.gets_structured_content = options.results == ResultForm::structured;
  }
  client.longest_call_ms = options.longest_call_ms.value_or(client.longest_call_ms);
  return client;
}

}  // namespace envhost::host::mcp
