// What the guest last reported about the workspace, and where it has reason to look again.
#pragma once

#include <sys/types.h>

#include <envhost/tree_record.hpp>
#include <map>
#include <memory>

#include "guest/search/ignore_rules.hpp"

namespace envhost::guest {

class Watcher;
struct TrackedFolder;

struct TrackedNode {
  NodeState state;
  bool has_other_names = false;
  std::uint64_t stamp = 0;
  ino_t inode = 0;
  std::unique_ptr<TrackedFolder> folder;
};

enum class Doubt : std::uint8_t {
  check,    // compare a file's stamp; follow the doubts inside a folder
  changed,  // read a file again; scan a folder whole
};

struct TrackedFolder {
  TrackedFolder(Watcher& shared_watcher, TrackedFolder* parent_folder, std::string own_name)
      : watcher{shared_watcher}, parent{parent_folder}, name{std::move(own_name)} {}
  TrackedFolder(const TrackedFolder&) = delete;
  TrackedFolder& operator=(const TrackedFolder&) = delete;
  ~TrackedFolder();

  // Also leaves a trail from the top to here.
  void doubt(const std::string& entry, Doubt level);
  // Asks for this whole folder to be scanned.
  void doubt_all();

  Watcher& watcher;
  TrackedFolder* parent;
  std::string name;
  std::map<std::string, TrackedNode, std::less<>> entries;
  std::map<std::string, Doubt> doubts;
  bool wholly_doubted = true;
  IgnoreRules rules;
  bool crowded = false;  // it is ignored and holds too much to capture
  // Only the watcher touches these.
  int watch = -1;
  std::pair<dev_t, ino_t> watched{};
};

}  // namespace envhost::guest
