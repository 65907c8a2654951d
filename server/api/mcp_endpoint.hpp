// MCP's Streamable HTTP transport, in both generations.
#pragma once

#include "host/mcp/session.hpp"
#include "server/fleet/fleet.hpp"
#include "server/http/exchange.hpp"

namespace envhost::host::http {

// Safe from many threads.
class McpEndpoint {
 public:
  McpEndpoint(service::Fleet& fleet, const service::Settings& settings)
      : fleet_{fleet}, operator_tools_{settings.operator_tools} {}

  void post(Exchange& exchange);
  void end_session(Exchange& exchange);

 private:
  // A legacy client's. Its tools may be touched only while that environment is in use.
  struct Kept {
    std::shared_ptr<mcp::Session> session;
    std::weak_ptr<service::ServedEnvironment> environment;
    Clock::time_point last_use;
  };

  service::Served environment_of(const Exchange& exchange);
  std::shared_ptr<mcp::Session> session_of(const Exchange& exchange, const service::Served& served);
  std::string keep(std::shared_ptr<mcp::Session> session, const service::Served& served);
  void answer(Exchange& exchange, mcp::Message message);

  service::Fleet& fleet_;
  bool operator_tools_;
  std::mutex mutex_;
  std::map<std::string, Kept, std::less<>> sessions_;
};

}  // namespace envhost::host::http
