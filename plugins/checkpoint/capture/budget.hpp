// How much a checkpoint may hold, and the workspaces that it refuses.
#pragma once

#include <filesystem>

#include "settings.hpp"
#include "store/store.hpp"

namespace envhost::checkpoint {

// Throws for / and the home folder, unless the settings allow them.
void check_workspace(const std::filesystem::path& workspace, const Settings& settings);

// Adds up one scan as it arrives, so that a huge tree is refused early, with nothing stored.
class PathBudget {
 public:
  void count(const TreeRecord& record);
  static void check_paths(std::size_t count);

 private:
  std::size_t paths_ = 0;
  std::int64_t held_bytes_ = 0;
};

// The bytes that one capture may add to the store. A file that does not fit is left out, and named.
struct Room {
  std::int64_t for_any_file = 0;
  std::int64_t for_small_files = 0;  // sources matter most, so they may use the disk's last bytes

  static Room in(Transaction& store, const Settings& settings);

  // What the capture may have added once it has stored a file of that size.
  [[nodiscard]] std::int64_t limit_for(std::uint64_t size) const {
    return size <= 256 * limits::kib ? for_small_files : for_any_file;
  }
};

}  // namespace envhost::checkpoint
