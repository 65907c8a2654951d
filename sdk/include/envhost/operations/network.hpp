// Ports that lead into an environment, and the connections that lead out of it.
#pragma once

#include <envhost/operation.hpp>

namespace envhost {

inline constexpr Rules port_rules{.min = 1, .max = 65535};

struct ForwardPort {
  static constexpr About about{
      .name = "forward_port",
      .summary =
          "Let the user reach a server that listens on the environment's 127.0.0.1, at a port of "
          "the host's 127.0.0.1. It lasts until the environment closes.",
      .effect = Effect::environment,
      .destructive = false};

  std::int64_t port = 0;
  std::int64_t host_port = 0;

  void fields(auto& field) {
    field.required("port", port, "The port inside.", port_rules);
    field.optional("hostPort", host_port, "0 picks a free one.", {.max = port_rules.max});
  }

  struct Result {
    std::int64_t host_port = 0;
    void fields(auto& field) { field.required("hostPort", host_port); }
  };
};

struct ConnectPort {
  static constexpr About about{
      .name = "connect_port",
      .summary =
          "Carry one TCP connection to a port of the environment's 127.0.0.1 over the call's byte "
          "streams. Any bytes on stderr mean that the server has closed its side.",
      .effect = Effect::environment,
      .audience = Audience::operators,
      .takes_bytes = true,
      .gives_bytes = true};

  std::int64_t port = 0;

  void fields(auto& field) { field.required("port", port, "", port_rules); }

  using Result = Nothing;
};

// All the connections that one step made to one place. It is also an event.
struct NetworkConnection {
  static constexpr std::string_view type = "network_connection";

  std::string host;
  std::int64_t port = 0;
  bool allowed = false;
  std::string step;
  std::int64_t count = 1;
  std::optional<std::string> problem{};

  void fields(auto& field) {
    field.required("host", host, "A name or an address.");
    field.required("port", port);
    field.required("allowed", allowed);
    field.required("step", step, "The executionId of the command that ran at the time.");
    field.required("count", count);
    field.optional("problem", problem, "Why it was refused, or failed.");
  }
};

struct ListConnections {
  static constexpr About about{
      .name = "list_connections",
      .summary = "List where commands have connected to, and what was refused, oldest first.",
      .effect = Effect::none};

  std::int64_t offset = 0;
  std::int64_t wait_ms = 0;

  void fields(auto& field) {
    field.optional("offset", offset, "How many to skip.");
    field.optional("waitMs", wait_ms, "How long to wait if there are no more.",
                   {.max = 600'000, .operator_only = true});
  }

  struct Result {
    std::vector<NetworkConnection> connections;
    std::int64_t dropped = 0;
    bool has_more = false;

    void fields(auto& field) {
      field.required("connections", connections);
      field.required("dropped", dropped, "How many before these are no longer kept.");
      field.required("hasMore", has_more);
    }
  };
};

// Narrows what the rules allow, as E2B does: all passes but what `deny` names, and `allow` wins.
struct NetworkLimit {
  std::vector<std::string> allow;
  std::vector<std::string> deny;

  void fields(auto& field) {
    field.optional("allow", allow, "Exceptions to deny.");
    field.optional("deny", deny, "Addresses and blocks; 0.0.0.0/0 is everything.");
  }
};

struct SetNetworkRules {
  static constexpr About about{
      .name = "set_network_rules",
      .summary =
          "Replace those of the network's rules that are given, and return all. Connections that "
          "are no longer allowed end.",
      .effect = Effect::environment,
      .audience = Audience::operators};

  std::optional<std::vector<std::string>> allow{};
  std::optional<std::vector<std::string>> deny{};
  std::optional<NetworkLimit> limit{};

  void fields(auto& field) {
    field.optional("allow", allow, "As in the settings.");
    field.optional("deny", deny, "As in the settings.");
    field.optional("limit", limit, "Narrows what those allow.");
  }

  using Result = SetNetworkRules;
};

}  // namespace envhost
