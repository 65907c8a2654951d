// Comparing, looking into and editing stored trees. Each function throws if it meets damage.
#pragma once

#include "trees/tree_format.hpp"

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
  // If not, it takes all. The chosen path "" is the workspace, without the rest of the machine.
  [[nodiscard]] bool is_chosen() const { return is_chosen_; }

 private:
  std::vector<std::string> paths_{""};
  bool is_chosen_ = false;
};

// If both sides are folders, only the mode differs. A folder on one side stands for all that is in
// it.
struct Difference {
  std::string path;
  Entry from;
  Entry to;
  std::size_t ignored_at = 0;  // the length of the start of the path that git ignores, if any

  [[nodiscard]] bool is_of_mode() const { return from.is_folder() && to.is_folder(); }
};

inline std::string child_path(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + '/' + name;
}

// Empty for a path in the top folder.
inline std::string parent_path(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash != std::string::npos ? slash : 0);
}

inline std::string name_in_folder(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

// The difference at a name in that folder.
Difference beneath(const Difference& folder, const std::string& name, const Entry& from,
                   const Entry& to);

// Whether git ignores them makes no difference, nor how their contents are stored.
bool are_same(Transaction& store, const Entry& one, const Entry& other);
// A restored file of the image is known by its contents, and the original by its path. Telling that
// they are the same may read the image.
bool is_copy_of_image_file(Transaction& store, const Difference& pair);

// In the order of their paths.
std::vector<Difference> diff_trees(Transaction& store, const ObjectId& from, const ObjectId& to,
                                   const PathFilter& filter = {});

// Visits a difference file by file. A folder is visited itself only if it is empty.
void for_each_leaf(Transaction& store, const Difference& difference,
                   const std::function<void(const Difference&)>& visit);

struct Rename {
  const Difference* from;
  const Difference* to;
};

// The pairs in which the same thing went from one path and came to another.
std::vector<Rename> find_renames(Transaction& store, const std::vector<Difference>& differences);

// For a path beneath one that is not captured, this is that one's entry.
Entry entry_at(Transaction& store, const ObjectId& tree, std::string_view path);

// Looks up many paths of one tree, and reads each folder only once.
class PathLookup {
 public:
  PathLookup(Transaction& store, const ObjectId& tree) : store_{store}, tree_{tree} {}

  // A path beneath one that is not captured is absent.
  Entry at(const std::string& path);

 private:
  Transaction& store_;
  ObjectId tree_;
  std::map<std::string, Listing> folders_;
};

// Throws not_found for a chosen path that neither tree has, since that is most likely a slip.
void check_paths_known(Transaction& store, const ObjectId& one, const ObjectId& other,
                       const PathFilter& filter);

using TreeEdits = std::map<std::string, Entry, std::less<>>;

// Sets each path to its entry. A folder without an id changes the mode alone. Missing folders above
// a path are made, with the modes that they have in `model`.
ObjectId edit_tree(Transaction& store, const ObjectId& tree, const TreeEdits& edits,
                   const ObjectId& model = {});
// The workspace of `tree`, with the rest of the machine as `other` has it.
ObjectId with_machine_of(Transaction& store, const ObjectId& tree, const ObjectId& other);

}  // namespace envhost::checkpoint
