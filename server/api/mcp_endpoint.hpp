// MCP's Streamable HTTP transport, for legacy clients with sessions and modern ones without.
#pragma once

#include "host/mcp/session.hpp"
#include "server/fleet/fleet.hpp"
#include "server/http/exchange.hpp"

namespace envhost::server::http {

namespace mcp = host::mcp;

// Safe from many threads.
class McpEndpoint {
 public:
  McpEndpoint(Fleet& fleet, const Settings& settings) : fleet_{fleet}, options_{settings.mcp} {
    if (settings.longest_mcp_call) {
      options_.longest_call_ms = settings.longest_mcp_call->ms;
    }
  }

  void post(Exchange& exchange);
  void end_session(Exchange& exchange);

 private:
  // A legacy client's session. Its tools may be touched only while the environment is in use.
  struct StoredSession {
    std::shared_ptr<mcp::Session> session;
    std::weak_ptr<ServedEnvironment> environment;
    Clock::time_point last_use;
  };

  Served environment_of(const Exchange& exchange);
  std::shared_ptr<mcp::Session> session_of(const Exchange& exchange, const Served& served);
  std::string keep(std::shared_ptr<mcp::Session> session, const Served& served);
  void answer(Exchange& exchange, mcp::Message message);

  Fleet& fleet_;
  mcp::ToolOptions options_;
  std::mutex mutex_;
  std::map<std::string, StoredSession, std::less<>> sessions_;
};

}  // namespace envhost::server::http
