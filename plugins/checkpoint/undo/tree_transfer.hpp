// Turns the workspace from one stored tree into another, or sends the records that would.
//
// Renames, deletions and new folders come first, then the files, and last the modes that shut a
// folder. Many files are sent in several calls at once. Each is read from the store only when its
// stream has room for it, a chunk at a time.
#pragma once

#include "history/path_hiding.hpp"
#include "history/remote_workspace.hpp"
#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

class TreeTransfer {
 public:
  // It leaves alone what `to` has as not captured, and makes no lock file of git's.
  // An exact copy renames nothing, and keeps the files' times. Otherwise files are dated now, so
  // that a build notices them.
  TreeTransfer(Transaction& store, const ObjectId& from, const ObjectId& to, bool is_exact = false);

  // The files that it would replace or delete.
  [[nodiscard]] const std::vector<Difference>& overwritten() const { return overwritten_; }
  // The files that it would write, by their paths.
  [[nodiscard]] std::unordered_map<std::string, Entry> written() const;
  // The further names that it would give to those files.
  [[nodiscard]] const std::unordered_map<std::string, Entry>& linked() const { return linked_; }
  // The paths that it would make without all of their extended attributes.
  [[nodiscard]] const std::vector<std::string>& lacking_attributes() const {
    return lacking_attributes_;
  }

  // Throws not_found if a clean-up has dropped one of them.
  void require_contents(const PathHiding& hiding) const;
  [[nodiscard]] ApplyToWorkspace::Result apply(const RemoteWorkspace& workspace) const;
  void send(const Call& call) const;

  struct Action {
    TreeRecord record;
    Entry file{};
  };
  using Group = std::pair<std::uint64_t, ObjectId>;  // what the names of one file share

 private:
  void add_removal(const Difference& difference);
  void add_creation(const std::string& path, const Entry& entry);

  using Names = std::map<Group, std::string>;

  [[nodiscard]] Names names_that_stay(const ObjectId& to) const;
  Names link_groups(Names first_names, Group (*group_of)(const Entry&));
  void link_image_names(const ObjectId& to);
  void add_link(const std::string& path, const Entry& file, const std::string& first_name);

  Transaction& store_;
  bool is_exact_;
  std::vector<Action> first_;
  std::vector<Action> files_;
  std::vector<Action> last_;
  std::vector<Difference> overwritten_;
  std::unordered_map<std::string, Entry> linked_;
  std::vector<std::string> lacking_attributes_;
};

}  // namespace envhost::checkpoint
