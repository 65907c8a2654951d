// Confines commands with bubblewrap. view.cpp plans the mounts, and bubblewrap.cpp starts the guest
// inside them. That happens once, so a command pays nothing for its confinement.
//
// Commands can change the workspace between two starts, so no path in a writable folder is trusted.
// Folders are mounted from their real paths, so that no alias can hide or reopen another mount, and
// paths that a command could swap for a link are mounted by descriptor.
#pragma once

#include <envhost/byte_size.hpp>

#include "control_group.hpp"
#include "link/guest_backend.hpp"
#include "link/transport.hpp"
#include "trust.hpp"

namespace envhost::local {

// These have an effect only with confine = true.
struct Confinement {
  bool network = false;
  std::vector<std::string> read_only;
  std::vector<std::string> read_write;
  std::vector<std::string> inherit_env;
  std::optional<std::string> working_dir;
  bool protect_files = true;
  bool files_beyond_workspace = true;
  std::optional<bool> tools;
  bool filter_calls = true;
  std::optional<ByteSize> memory;
  std::int64_t pids = 4096;
  bool is_routed = false;  // the network middleware is its way out

  void fields(auto& field) {
    field.optional("network", network, "Share this machine's network, its loopback included.");
    field.optional("read_only", read_only, "More paths that commands may read.", {.path = true});
    field.optional("read_write", read_write, "More paths that commands may change.",
                   {.path = true});
    field.optional("inherit_env", inherit_env, "Variables of envhost's own to pass on.");
    field.optional("working_dir", working_dir, "The workspace's path inside; by default its own.");
    field.optional("protect_files", protect_files,
                   "Keep .git/hooks, .git/config and the settings file read-only.");
    field.optional("files_beyond_workspace", files_beyond_workspace,
                   "File operations reach all that commands do, as in a container.");
    field.optional("tools", tools,
                   "Show the tools on your PATH and git's identity, and keep caches.");
    field.optional("filter_calls", filter_calls,
                   "Refuse system calls that only a sandbox would need.");
    field.optional("memory", memory,
                   "The most for each process, and where possible for all together.");
    field.optional("pids", pids, "The most processes and threads.", {.min = 16});
  }
};

struct Mount {
  enum class Kind : std::uint8_t {
    read_only,  // these two show `source`
    read_write,
    link,     // to `source`
    scratch,  // an empty folder in memory
    hidden_folder,
    hidden_file,
    text,      // a read-only file whose contents are `source`
    new_file,  // the same, but in a private folder, and writable
    script,    // like text, but it can be run
  };

  Kind kind;
  std::string target;
  std::string source{};
  Fd handle{};  // the opened source, if a command could swap its path
};

struct View {
  std::string workspace;  // as seen inside
  std::string home;
  std::vector<Mount> mounts;  // parents come before the mounts inside them
  StringMap variables;        // those that the tools need
  std::string caches;         // the folder that keeps them, if they are kept
};

Writable writable_folders(const Setup& setup, const Confinement& confinement);

// Whether `path` would do for working_dir.
bool can_show_workspace_at(const std::string& path, const Confinement& confinement);

// Throws Error for a path in the settings that cannot be used.
View plan_view(const Setup& setup, const Confinement& confinement);

// Returns the path of bwrap. Throws, with advice on installing it, if there is none.
std::string find_bubblewrap(const Writable& writable);

// Throws, with the reason, if the system does not allow confinement.
std::unique_ptr<link::Transport> start_confined_guest(const Setup& setup,
                                                      const Confinement& confinement,
                                                      const View& view, const ControlGroup& group,
                                                      int cancel_fd);

// Returns the program for bubblewrap's --seccomp.
const std::string& call_filter();

}  // namespace envhost::local
