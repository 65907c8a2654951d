#pragma once

#include <envhost/byte_size.hpp>
#include <envhost/limits.hpp>
#include <envhost/plugin.hpp>
#include <envhost/tree_record.hpp>

namespace envhost::checkpoint {

enum class Detection : std::uint8_t { watch, scan };
BOOST_DESCRIBE_ENUM(Detection, watch, scan)

enum class Coverage : std::uint8_t { workspace, machine };
BOOST_DESCRIBE_ENUM(Coverage, workspace, machine)

struct Settings {
  std::optional<Coverage> scope;
  std::optional<std::string> store;
  Detection detect = Detection::watch;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  ByteSize max_file_size{max_snapshot_file};
  ByteSize max_store_size{10 * 1024 * limits::mib};
  std::int64_t max_checkpoints = 20'000;
  bool allow_home = false;
  std::vector<std::string> own_folders;  // no setting: a pattern for a store inside the workspace

  void fields(auto& field) {
    field.optional("scope", scope,
                   "By default machine for a served container or pod that is made from an image.");
    field.optional("store", store, "The git directory for this workspace's checkpoints.",
                   {.path = true, .keeps_state = true});
    field.optional("detect", detect, "scan looks at every file each time and uses no inotify.");
    field.optional("include", include, "Cache folders to capture anyway, as in a .gitignore.");
    field.optional("exclude", exclude, "Paths never to capture, as in a .gitignore.");
    field.optional("max_file_size", max_file_size, "Larger files are not captured.");
    field.optional("max_store_size", max_store_size, "Above it, the oldest checkpoints go.");
    field.optional("max_checkpoints", max_checkpoints, "Above it, the oldest checkpoints go.",
                   {.min = 4, .max = 1'000'000});
    field.optional("allow_home", allow_home, "Accept / or the home folder as the workspace.");
  }
};

// Checked, with the store's real path, and with patterns that start at the workspace.
Settings completed(Settings settings, const Setup& setup, const std::string& workspace);

}  // namespace envhost::checkpoint
