// Makes an import the way back for a folder that was copied away at some time: what the archive
// lacks is deleted, and what has changed here since that time is never touched.
#pragma once

#include <set>

#include "guest/files/path_walk.hpp"

namespace envhost::guest {

class Mirroring {
 public:
  // Notes what has changed since, before the import itself changes anything.
  Mirroring(const Fd& top, const std::string& top_path, std::int64_t since_microseconds);

  // Where an entry's file or link should go. Empty if it is not needed. `staged` is open on its
  // contents, if it is a file.
  std::optional<std::string> name_for(const Location& location, std::int64_t entry_seconds,
                                      int staged, const char* link_target);
  void make_way_for_folder(const Location& location);
  // Call when the whole archive has come.
  void delete_the_rest(const Fd& top, const std::string& top_path);

  [[nodiscard]] std::int64_t conflicts() const { return conflicts_; }

 private:
  [[nodiscard]] bool holds_changes(const std::string& path) const;

  std::int64_t since_microseconds_;
  std::set<std::string> changed_here_;
  std::set<std::string> untouched_;  // old, and so far not in the archive
  std::int64_t conflicts_ = 0;
};

}  // namespace envhost::guest
