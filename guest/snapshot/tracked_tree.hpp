// What the guest last reported about the workspace, and which entries it must look at again.
#pragma once

#include <sys/types.h>

#include <envhost/tree_record.hpp>
#include <map>
#include <memory>

#include "guest/search/ignore_rules.hpp"

namespace envhost::guest {

class Watcher;
struct TrackedFolder;

// The fingerprints of the files in an excluded folder, sorted.
struct ExcludedFiles {
  std::vector<std::uint64_t> fingerprints;
  bool too_many = false;
};

struct TrackedNode {
  NodeState state;
  bool has_other_names = false;
  bool is_newly_in_git = false;  // of a cache, until it is examined again
  std::uint64_t stamp = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t content_hash = 0;  // 0 if it is not known
  ino_t inode = 0;
  std::unique_ptr<TrackedFolder> folder;
  std::unique_ptr<ExcludedFiles> excluded;
};

enum class Dirty : std::uint8_t {
  check,    // compare a file's stamp; follow the marks inside a folder
  changed,  // read a file again; scan a folder whole
};

struct TrackedFolder {
  TrackedFolder(Watcher& shared_watcher, TrackedFolder* parent_folder, std::string own_name)
      : watcher{shared_watcher}, parent{parent_folder}, name{std::move(own_name)} {}
  TrackedFolder(const TrackedFolder&) = delete;
  TrackedFolder& operator=(const TrackedFolder&) = delete;
  ~TrackedFolder();

  // Also marks the way from the top to here.
  void mark(const std::string& entry, Dirty level);
  // Asks for this whole folder to be scanned.
  void mark_all();

  Watcher& watcher;
  TrackedFolder* parent;
  std::string name;
  std::map<std::string, TrackedNode, std::less<>> entries;
  std::map<std::string, Dirty> dirty;
  bool all_dirty = true;
  IgnoreRules rules;
  // Only the watcher touches these.
  int watch = -1;
  std::pair<dev_t, ino_t> watched{};
  std::vector<int> inner_watches;
};

}  // namespace envhost::guest
