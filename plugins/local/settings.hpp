#pragma once

#include <envhost/byte_size.hpp>

#include "link/guest_backend.hpp"

namespace envhost::local {

// These have an effect only with confine = true.
struct Confinement {
  bool network = false;
  std::vector<std::string> read_only;
  std::vector<std::string> read_write;
  std::vector<std::string> inherit_env;
  std::optional<std::string> working_dir;
  bool protect_files = true;
  bool files_beyond_workspace = false;
  std::optional<ByteSize> memory;
  std::int64_t pids = 4096;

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
    field.optional("memory", memory, "The most for each process, and for each private folder.");
    field.optional("pids", pids, "The most processes and threads.", {.min = 16});
  }
};

struct Settings : link::GuestSettings {
  std::string workspace;
  std::optional<bool> confine;
  Confinement confinement;

  void fields(auto& field) {
    field.optional("workspace", workspace,
                   "The folder to work in, made if missing; by default the current directory.",
                   {.path = true});
    field.optional("confine", confine, "Keep commands from the rest of this machine.");
    confinement.fields(field);
    GuestSettings::fields(field);
  }
};

}  // namespace envhost::local
