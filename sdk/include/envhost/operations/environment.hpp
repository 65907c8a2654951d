// Starting and stopping an environment, and its status.
#pragma once

#include <envhost/operation.hpp>

namespace envhost {

enum class Status : std::uint8_t { initializing, connecting, connected, disconnected, error };
BOOST_DESCRIBE_ENUM(Status, initializing, connecting, connected, disconnected, error)

// The fields of the event that a backend emits when its status changes.
struct StatusEvent {
  static constexpr std::string_view type = "environment_status";

  std::string environment_type;
  Status status = Status::initializing;
  std::optional<std::string> message;

  void fields(auto& field) {
    field.required("environmentType", environment_type, "The backend's name.");
    field.required("status", status);
    field.optional("message", message, "Why it is disconnected or in error.");
  }
};

struct PublishedPort {
  std::int64_t host_port = 0;
  std::int64_t container_port = 0;
  std::string address;

  bool operator==(const PublishedPort&) const = default;

  void fields(auto& field) {
    field.required("hostPort", host_port);
    field.required("containerPort", container_port);
    field.required("address", address, "Of the host's, where it listens.");
  }
};

struct EnvironmentState : StatusEvent {
  std::string working_directory;
  std::string workspace;
  std::optional<std::string> container_id;
  std::optional<std::string> sandbox_id;
  std::optional<std::vector<PublishedPort>> ports;
  std::optional<std::vector<std::string>> confinement;

  void fields(auto& field) {
    StatusEvent::fields(field);
    field.required("workingDirectory", working_directory);
    field.optional("workspace", workspace, "Its path as commands see it.");
    field.optional("containerId", container_id);
    field.optional("sandboxId", sandbox_id);
    field.optional("ports", ports);
    field.optional("confinement", confinement, "What is in force, if local commands are confined.");
  }
};

struct EnvironmentStatus : Nothing {
  static constexpr About about{
      .name = "environment_status",
      .summary = "Tell what kind of environment this is, its state and its working directory.",
      .effect = Effect::none};
  using Result = EnvironmentState;
};

struct EnvironmentUsage : Nothing {
  static constexpr About about{.name = "environment_usage",
                               .summary = "Tell what the container uses, and its limits.",
                               .effect = Effect::none,
                               .audience = Audience::operators};

  struct Result {
    std::int64_t cpu_ms = 0;
    std::int64_t memory_bytes = 0;
    std::int64_t cache_bytes = 0;
    std::optional<std::int64_t> peak_memory_bytes;
    std::optional<std::int64_t> memory_limit_bytes;
    std::optional<double> cpus;
    std::int64_t out_of_memory_kills = 0;
    std::int64_t processes = 0;
    std::int64_t disk_used_bytes = 0;
    std::int64_t disk_bytes = 0;

    void fields(auto& field) {
      field.required("cpuMs", cpu_ms, "Processor time since the container started.");
      field.required("memoryBytes", memory_bytes);
      field.required("cacheBytes", cache_bytes, "The part of that which holds files.");
      field.optional("peakMemoryBytes", peak_memory_bytes, "If the kernel keeps it.");
      field.optional("memoryLimitBytes", memory_limit_bytes);
      field.optional("cpus", cpus, "Its limit, in cores.");
      field.required("outOfMemoryKills", out_of_memory_kills);
      field.required("processes", processes, "With threads, and with envhost's own.");
      field.required("diskUsedBytes", disk_used_bytes, "Of the workspace's whole file system.");
      field.required("diskBytes", disk_bytes);
    }
  };
};

struct StartEnvironment : Nothing {
  static constexpr About about{.name = "start_environment",
                               .summary = "Start the environment, if it is not running.",
                               .effect = Effect::environment,
                               .audience = Audience::operators,
                               .destructive = false};
  using Result = EnvironmentState;
};

struct StopEnvironment {
  static constexpr About about{
      .name = "stop_environment",
      .summary = "End all processes and stop the environment until start_environment.",
      .effect = Effect::environment,
      .audience = Audience::operators};

  bool remove = false;
  bool freeze = false;

  void fields(auto& field) {
    field.optional("remove", remove, "Also remove its container or sandbox, if it has one.");
    field.optional("freeze", freeze, "Where the backend can, suspend its processes and end none.");
  }

  using Result = EnvironmentState;
};

}  // namespace envhost
