// Workspaces that checkpoints refuse, with the ways out.
#pragma once

#include <envhost/tree_record.hpp>
#include <filesystem>

#include "settings.hpp"

namespace envhost::checkpoint {

// Throws for / and the home folder, unless the settings allow them.
void check_workspace(const std::filesystem::path& workspace, const Settings& settings);

// The error for a workspace that takes more than the store may hold.
Error over_budget(const Settings& settings, const std::string& where_most_is = {});

// Adds up one scan as it arrives, so that a huge tree is refused early, with nothing stored.
class Budget {
 public:
  explicit Budget(const Settings& settings) : settings_{settings} {}

  void count(const TreeRecord& record);
  static void check_paths(std::size_t count);

 private:
  const Settings& settings_;
  std::size_t paths_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t held_bytes_ = 0;
  std::map<std::string, std::int64_t, std::less<>> bytes_by_top_name_;
};

}  // namespace envhost::checkpoint
