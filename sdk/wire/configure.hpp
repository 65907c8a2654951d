// The first call on every guest stream, and the last on some.
#pragma once

#include "wire/network.hpp"

namespace envhost::wire {

// A .gitignore, or the like, that applies to the workspace from a folder above it.
struct OuterIgnoreFile {
  std::string lead;  // the path from that folder to the workspace
  std::string text;

  void fields(auto& field) {
    field.required("lead", lead);
    field.required("text", text);
  }
};

struct Configure {
  static constexpr About about{.name = "configure",
                               .summary = "Tell the guest how to serve this stream.",
                               .audience = Audience::internal};

  std::string workspace;
  bool beneath_workspace = true;
  std::optional<std::string> working_directory;
  StringMap env;
  std::optional<std::string> shell;
  std::optional<std::string> user;
  std::vector<std::string> allow_users;
  StringMap aliases;
  bool adopts_workspace = false;
  std::int64_t memory_bytes = 0;
  std::int64_t max_processes = 0;
  bool ephemeral = false;
  std::optional<std::string> place;
  std::optional<std::string> sandbox;
  std::vector<OuterIgnoreFile> outer_ignores;
  std::string user_ignores;
  std::optional<RouteNetwork> routes;
  bool names_user = false;
  bool own_container = false;
  std::optional<std::string> image;
  std::int64_t created_ms = 0;

  void fields(auto& field) {
    field.required("workspace", workspace, "Made if missing.");
    field.optional("beneathWorkspace", beneath_workspace, "File operations cannot leave it.");
    field.optional("workingDirectory", working_directory, "Where an earlier stream left off.");
    field.optional("env", env);
    field.optional("shell", shell);
    field.optional("user", user, "Whom calls act as by default; else the guest's own user.");
    field.optional("allowUsers", allow_users);
    field.optional("aliases", aliases, "Paths of the host's, and what each is called here.");
    field.optional("adoptsWorkspace", adopts_workspace, "Give it to the user, with all in it.");
    field.optional("memoryBytes", memory_bytes, "For each process of a command; 0 is no limit.");
    field.optional("maxProcesses", max_processes, "Of its user, threads included; likewise.");
    field.optional("ephemeral", ephemeral, "This and the rest are for scan_workspace's result.");
    field.optional("place", place);
    field.optional("sandbox", sandbox);
    field.optional("outerIgnores", outer_ignores, "The weakest first.");
    field.optional("userIgnores", user_ignores, "The text of git's core.excludesFile.");
    field.optional("routes", routes, "Given if the network leads through the host.");
    field.optional("namesUser", names_user, "Add the user to /etc/passwd if it is missing there.");
    field.optional("ownContainer", own_container, "The control group is this environment's alone.");
    field.optional("image", image, "Its id, if scans are to cover the whole machine.");
    field.optional("createdMs", created_ms, "No later than the container was made; 0 if unknown.");
  }

  struct Result {
    std::string working_directory;
    std::string workspace;

    void fields(auto& field) {
      field.required("workingDirectory", working_directory);
      field.required("workspace", workspace);
    }
  };
};

struct ShutDown : Nothing {
  static constexpr About about{.name = "shut_down",
                               .summary = "End a lasting guest and all of its processes.",
                               .audience = Audience::internal};
  using Result = Nothing;
};

}  // namespace envhost::wire
