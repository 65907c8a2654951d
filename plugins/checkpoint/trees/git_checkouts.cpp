#include "trees/git_checkouts.hpp"

namespace envhost::checkpoint {
namespace {

struct Checkout {
  std::string branch;  // "HEAD" if it is detached
  std::string commit;  // empty on a branch that has none

  explicit Checkout(Refs refs)
      : branch{refs["HEAD"].starts_with("ref: ") ? refs["HEAD"].substr(5) : "HEAD"},
        commit{refs[branch]} {}
  bool operator==(const Checkout&) const = default;
};

Listing worktrees_in(Transaction& store, const Listing& git_folder) {
  return read_listing(store, git_folder.get("worktrees"));
}

// A worktree's gitdir file has the absolute path of its .git file.
bool lies_in_workspace(Transaction& store, const Entry& worktree, const ObjectId& workspace) {
  std::string path = read_content(store, read_listing(store, worktree).get("gitdir")).value_or("");
  path.resize(std::min(path.size(), path.find('\n')));
  for (std::size_t slash = 0; (slash = path.find('/', slash)) != std::string::npos;) {
    if (entry_at(store, workspace, path.substr(++slash)).is_file()) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Conflict> harmed_checkouts(Transaction& store, const GitFolderVersions& folder,
                                       const ObjectId& workspace) {
  std::vector<Conflict> conflicts;
  Refs refs_now = read_refs(store, folder.now);
  Refs refs = read_refs(store, folder.result);
  const Checkout before{read_refs(store, folder.before)};
  const Checkout after{read_refs(store, folder.after)};
  const Checkout now{refs_now};
  const Checkout result{refs};
  if (now != after && refs != refs_now) {
    if (before != after && (before.commit != after.commit || now.commit != after.commit)) {
      conflicts.push_back({"HEAD", "has moved since"});
    } else if (result.commit != now.commit) {
      conflicts.push_back({now.branch, "is checked out now"});
    }
  }
  // The files go back to those of the branch as it was then.
  if (result.branch != now.branch && result.commit != before.commit) {
    conflicts.push_back({result.branch, "has moved since"});
  }
  const std::set<std::string> checked_out_then = branches_of_worktrees(store, folder.after);
  for (const std::string& branch : branches_of_worktrees(store, folder.result)) {
    const bool moves = refs[branch] != refs_now[branch] && !refs_now[branch].empty();
    if ((moves && !checked_out_then.contains(branch)) ||
        (branch == result.branch && branch != now.branch)) {
      conflicts.push_back({branch, "is checked out in another worktree now"});
    }
  }
  const Listing staying = worktrees_in(store, folder.result);
  for (const auto& [name, worktree] : worktrees_in(store, folder.now)) {
    if (staying.get(name).is_absent() && !lies_in_workspace(store, worktree, workspace)) {
      conflicts.push_back(
          {"worktrees/" + name, "belongs to a worktree outside the workspace, which needs it"});
    }
  }
  return conflicts;
}

std::set<std::string> branches_of_worktrees(Transaction& store, const Listing& git_folder) {
  std::set<std::string> branches;
  for (const auto& [name, worktree] : worktrees_in(store, git_folder)) {
    branches.insert(Checkout{read_refs(store, read_listing(store, worktree))}.branch);
  }
  branches.erase("HEAD");
  return branches;
}

}  // namespace envhost::checkpoint
