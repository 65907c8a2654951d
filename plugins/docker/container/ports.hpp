// The ports that a container is to publish. A host port of 0 is one that the engine picks.
#pragma once

#include "settings.hpp"

namespace envhost::docker {

inline constexpr std::int64_t common_port = 2664;
inline constexpr const char* loopback = "127.0.0.1";

using Ports = std::vector<PublishedPort>;

// Throws on a key that is no port, and on ports for a network that cannot publish any.
Ports configured_ports(const Settings& settings);
void check_can_publish(const Settings& settings);

// Adds the common port, if the settings ask for it and no other mapping has it.
Ports with_common_port(Ports ports, const Settings& settings, bool on_same_host_port);
// A hint that saves a failed start. Only the engine knows for certain whether the port is free.
bool seems_free(std::int64_t port);

// If a start failed over a port in use, returns that port, or 0 if the error names none.
std::optional<std::int64_t> port_in_use(const std::string& error_text, const Ports& ports);

struct ListPorts : Nothing {
  static constexpr About about{
      .name = "list_ports",
      .summary =
          "List the container's ports that can be reached from the host. A server is reachable "
          "only if it listens on 0.0.0.0 and on one of these container ports.",
      .effect = Effect::none};

  struct Result {
    Ports ports;
    void fields(auto& field) { field.required("ports", ports); }
  };
};

struct AddPortMapping {
  static constexpr About about{
      .name = "add_port_mapping",
      .summary =
          "Publish one more port on the host's loopback. That takes a new container, which keeps "
          "the workspace and volumes, but no process and no other file.",
      .effect = Effect::environment,
      .audience = Audience::operators};

  std::int64_t host_port = 0;
  std::int64_t container_port = 0;
  bool restart = false;

  void fields(auto& field) {
    field.optional("hostPort", host_port, "0 picks a free one.", {.max = port_number.max});
    field.required("containerPort", container_port, "The port inside.", port_number);
    field.optional("restart", restart, "Do it now, not at the next stop and start.");
  }

  struct Result : ListPorts::Result {
    bool restart_required = false;

    void fields(auto& field) {
      ListPorts::Result::fields(field);
      field.required("restartRequired", restart_required, "It is not published yet.");
    }
  };
};

}  // namespace envhost::docker
