#pragma once

#include <envhost/byte_size.hpp>

#include "link/guest_backend.hpp"

namespace envhost::docker {

inline constexpr Rules port_number{.min = 1, .max = 65535};

struct ComposeSettings {
  std::optional<std::string> project_root;
  std::optional<std::string> file;
  std::string service;
  std::optional<std::string> project;

  void fields(auto& field) {
    field.optional("project_root", project_root, "The project's folder; by default the workspace.",
                   {.path = true});
    field.optional("file", file,
                   "The Compose file, from project_root; by default Compose's own choice.");
    field.required("service", service, "The service to work in.");
    field.optional("project", project, "The project's name; by default Compose's own choice.");
  }
};

struct Settings : link::GuestSettings {
  std::string workspace;
  std::optional<std::string> image;
  std::optional<ComposeSettings> compose;
  std::optional<std::string> host;
  std::optional<std::string> container_name;
  std::optional<std::string> working_dir;
  std::optional<std::string> user;
  bool auto_start = true;
  bool auto_remove = true;
  std::optional<bool> copy_workspace;
  bool protect_files = true;
  bool direct_socket = true;
  StringMap volumes;
  std::map<std::string, std::int64_t> ports;
  std::optional<bool> expose_common_ports;
  std::optional<std::string> network;
  std::optional<ByteSize> memory;
  std::optional<double> cpus;
  std::int64_t pids = 4096;
  bool read_only_root = false;
  std::optional<std::string> runtime;
  bool workspace_in_image = false;
  std::vector<std::string> allow_images;
  bool allow_build = false;
  std::string build_network = "none";
  bool sudo = false;
  std::vector<std::string> capabilities;
  std::optional<ByteSize> shm_size;
  std::optional<std::int64_t> gpus;
  std::optional<ComposeSettings> compose_each;
  // These three are not settings.
  bool is_served = false;
  bool is_covered = false;  // checkpoints hold the whole container
  bool is_routed = false;   // the network middleware is its way out

  void fields(auto& field) {
    field.optional("workspace", workspace,
                   "The host's folder, made if missing; by default compose.project_root, else the "
                   "current directory.",
                   {.path = true, .default_from = "/compose/project_root"});
    field.optional("image", image, "Run a container of this image. Give this or compose.");
    field.optional("compose", compose, "Work in a Compose service.", {.binds = Binding::place});
    field.optional("host", host, "The engine, as in DOCKER_HOST.");
    field.optional("container_name", container_name, "Reuse or make a container of this name.",
                   {.binds = Binding::name});
    field.optional("working_dir", working_dir,
                   "The workspace's path inside; by default /workspace.");
    field.optional("user", user, "Whom to run as; by default so that files belong to you.");
    field.optional("auto_start", auto_start, "If false, nothing runs until start_environment.");
    field.optional("auto_remove", auto_remove, "If false, the container outlives envhost.");
    field.optional("copy_workspace", copy_workspace,
                   "Copy it in and back instead of mounting it; by default with a remote engine.");
    field.optional("protect_files", protect_files,
                   "Keep .git/hooks, .git/config, and the settings and Compose files read-only.");
    field.optional("direct_socket", direct_socket,
                   "Bypass a local engine's relay through a mounted socket.");
    field.optional("volumes", volumes, "Host path = container path, with :ro for read-only.",
                   {.path = true});
    field.optional("ports", ports, "[address:]host port = container port; auto picks one.",
                   port_number);
    field.optional("expose_common_ports", expose_common_ports,
                   "Publish container port 2664; by default unless a server made the environment.");
    field.optional("network", network, "A Docker network, or none.");
    field.optional("memory", memory, "Its memory limit, swap included.");
    field.optional("cpus", cpus, "How many cores it may use.", {.max = 4096});
    field.optional("pids", pids, "The most processes and threads in it.", {.min = 16});
    field.optional("read_only_root", read_only_root,
                   "Only the workspace, volumes and /tmp can change.");
    field.optional("runtime", runtime, "An OCI runtime, such as runsc.");
    field.optional("workspace_in_image", workspace_in_image,
                   "Work on the image's own files at working_dir, and mount no folder there.");
    field.optional("allow_images", allow_images, "Patterns of the images that a client may name.");
    field.optional("allow_build", allow_build, "Let clients build images from their Dockerfiles.");
    field.optional("build_network", build_network, "The Docker network of those builds.");
    field.optional("sudo", sudo, "Let sudo and other setuid programs gain privileges.");
    field.optional("capabilities", capabilities, "More capabilities, such as SYS_PTRACE.");
    field.optional("shm_size", shm_size, "The size of /dev/shm; by default the engine's.");
    field.optional("gpus", gpus, "How many GPUs it gets; -1 is all.", {.min = -1, .max = 64});
    field.optional("compose_each", compose_each,
                   "Like compose, but each environment has a project of its own.");
    GuestSettings::fields(field);
  }
};

}  // namespace envhost::docker
