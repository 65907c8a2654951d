// Turns an import into a three-way merge between a base, the archive ("theirs") and the tree here
// ("ours").
//
// Both sides may have changed since the base, and their clocks cannot be compared. Entries are
// therefore compared by signature: the type, the mode, and the size and checksums of the contents.
// Only what the archive's side changed is applied. A change made here is never overwritten or
// deleted: on a conflict both versions stay, one of them renamed to NAME.theirs-ID or NAME.ours-ID.
#pragma once

#include <map>

#include "guest/files/workspace.hpp"

namespace envhost::guest {

std::string file_signature(int file);
std::string link_signature(std::string_view target);

class Merge {
 public:
  // `base` is what describe_tree said of the other side before it changed.
  Merge(std::string_view base, const std::string& top_path);

  // Whether the archive's entry differs from the base. Call it once for each entry, since it also
  // records that the archive has the entry.
  bool changed_in_archive(const std::string& path, const std::string& signature);
  bool folder_changed_in_archive(const std::string& path, mode_t mode);

  // Returns the name under which a changed file or link goes, or nothing if an equal one is there.
  std::optional<std::string> name_for(const Location& location, const std::string& signature);
  void make_way_for_folder(const Location& location);
  // Deletes what the archive's side deleted. Call it after the whole archive has been read.
  void apply_deletions(const OpenFolder& top);

  [[nodiscard]] std::int64_t conflicts() const { return conflicts_; }
  // Maps a path to that of the archive's version. Both are absolute.
  [[nodiscard]] const StringMap& copies() const { return copies_; }

 private:
  struct BaseEntry {
    std::string signature;
    bool is_in_archive = false;
  };

  [[nodiscard]] bool is_unchanged_here(int parent, const std::string& name,
                                       const std::string& path) const;

  std::map<std::string, BaseEntry> base_;  // by absolute path
  std::int64_t conflicts_ = 0;
  StringMap copies_;
};

}  // namespace envhost::guest
