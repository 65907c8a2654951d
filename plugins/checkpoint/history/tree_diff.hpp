// The steps that lead from one stored tree to another.
#pragma once

#include <envhost/operations/checkpoints.hpp>

#include "store/tree_format.hpp"

namespace envhost::checkpoint {

// Chosen files and folders, from the top of the workspace.
class PathFilter {
 public:
  PathFilter() = default;  // takes all
  // Absolute paths must lie in `workspace`.
  PathFilter(const std::optional<std::vector<std::string>>& paths, const std::string& workspace);

  // It is chosen, or lies in a chosen folder.
  [[nodiscard]] bool takes(std::string_view path) const;
  // It is a folder above a chosen path.
  [[nodiscard]] bool leads_on(std::string_view path) const;
  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_{""};
};

// One path goes from one state to another. Neither is uncaptured, and a change between a folder and
// something else is two steps.
struct Step {
  std::string path;
  Entry from;
  Entry to;
  bool is_implied = false;  // a folder that comes or goes along with steps inside it

  [[nodiscard]] FileChange change() const;
};

struct TreeDiff {
  // In an order in which they can be carried out.
  std::vector<Step> steps;
  // Where the trees differ, but one of them holds nothing to go by.
  std::vector<NotCaptured> blocked;
};

// It never steps on what is uncaptured in either tree. Throws DamagedStore.
TreeDiff diff_trees(ObjectDatabase& objects, const ObjectId& from, const ObjectId& to,
                    const PathFilter& filter = {});

// The steps that fill an empty workspace with that tree. Throws DamagedStore.
std::vector<Step> steps_to_fill(ObjectDatabase& objects, const ObjectId& tree);

// Throws not_found for a chosen path that neither tree has, since that is most likely a slip.
void check_paths_known(ObjectDatabase& objects, const ObjectId& one, const ObjectId& other,
                       const PathFilter& filter);

}  // namespace envhost::checkpoint
