// The calls by which the network middleware becomes an environment's only way out. The guest takes
// each lookup and connection, and holds it until the host has decided.
#pragma once

#include <envhost/operations/network.hpp>

namespace envhost::wire {

// The guest answers lookups here, so an environment's resolv.conf names this address.
inline constexpr const char* resolver_address = "127.0.0.53";

// The first such call comes before the environment starts. A backend that cannot cut off every
// other way out must refuse it.
struct RouteNetwork {
  static constexpr About about{.name = "route_network",
                               .summary = "Send all of the environment's traffic to the host.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::vector<std::int64_t> host_ports;

  void fields(auto& field) {
    field.optional("hostPorts", host_ports, "Ports of localhost that lead to the host's.");
  }

  using Result = Nothing;
};

struct NetworkRequest {
  std::int64_t id = 0;
  std::string host;
  std::int64_t port = 0;

  void fields(auto& field) {
    field.required("id", id);
    field.required("host", host, "A name or an address.");
    field.required("port", port, "0 for a lookup.", {.max = port_rules.max});
  }
};

struct AwaitNetwork : Nothing {
  static constexpr About about{.name = "await_network",
                               .summary = "Wait for a lookup or a connection. It starts nothing.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = NetworkRequest;
};

enum class LookupOutcome : std::uint8_t { found, missing, failed };
BOOST_DESCRIBE_ENUM(LookupOutcome, found, missing, failed)

struct AnswerLookup {
  static constexpr About about{.name = "answer_lookup",
                               .summary = "Answer a lookup, with a made-up address if it is found.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::int64_t id = 0;
  LookupOutcome outcome = LookupOutcome::failed;

  void fields(auto& field) {
    field.required("id", id);
    field.required("outcome", outcome);
  }

  using Result = Nothing;
};

// It counts as giving bytes, so that an audit layer below the network layer records it.
struct CarryConnection : NetworkRequest {
  static constexpr About about{
      .name = "carry_connection",
      .summary = "Join a connection to a socket until it ends, or reset it.",
      .effect = Effect::none,
      .audience = Audience::internal,
      .gives_bytes = true};

  std::optional<std::int64_t> socket;

  void fields(auto& field) {
    NetworkRequest::fields(field);
    field.optional("socket", socket, "A borrowed descriptor of this process.");
  }

  using Result = Nothing;
};

enum class Settlement : std::uint8_t { reset, pass, stream };
BOOST_DESCRIBE_ENUM(Settlement, reset, pass, stream)

// What a backend makes of carry_connection. Sockets only ever pass from the guest to the host,
// since one of the host's could be pointed anywhere.
struct SettleConnection {
  static constexpr About about{.name = "settle_connection",
                               .summary = "Reset a connection, pass its socket, or stream it.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::int64_t id = 0;
  Settlement how = Settlement::reset;

  void fields(auto& field) {
    field.required("id", id);
    field.required("how", how);
  }

  using Result = Nothing;
};

}  // namespace envhost::wire
