// A captured .git folder, read for what it means (gitrepository-layout).
//
// Git and editors rewrite its files without changing anything: they refresh the index, pack refs
// and add to logs. Comparing bytes would make a step of each `git status`, and a conflict of each
// later one.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

// What a name directly in a git folder is for.
enum class GitPart : std::uint8_t {
  objects,  // never deleted
  refs,     // refs/ and packed-refs, which mean one thing together
  index,
  logs,
  settings,   // config and hooks
  worktrees,  // other checkouts' HEADs and indexes
  branch,     // of a linked worktree
  scratch,    // locks and leftovers, which count as no change
  other,
};

GitPart git_part(std::string_view name);

// Besides a .git folder, this may be a bare repository, or a submodule's or a worktree's folder.
bool is_git_folder(Transaction& store, const std::string& path, const Entry& entry);
// The start of the path that names the outermost .git folder. Empty if there is none.
std::string git_folder_of(const std::string& path);

// Each ref's commit, or "ref: NAME". It has HEAD, and a linked worktree's branches and stashes. A
// reftable, which envhost cannot read, counts as one ref of that name.
using Refs = std::map<std::string, std::string>;

Refs read_refs(Transaction& store, const Listing& git_folder);
// Changes refs/ and packed-refs so that they hold those refs. An empty value deletes one.
void write_refs(Transaction& store, Listing& git_folder, const Refs& changes);
// Of a linked worktree: the branches that are checked out or being rebased in either state, or that
// were checked out in between.
std::set<std::string> own_branches(Transaction& store, const Listing& one, const Listing& other);
// The commits that were made on a detached HEAD and then left. Only HEAD's log may name them.
std::vector<std::string> left_commits(Transaction& store, const Listing& git_folder);
// The refs in a file that is like packed-refs.
std::vector<std::string> names_in_order(Transaction& store, const Entry& file);
std::vector<std::string> changed_refs(const Refs& one, const Refs& other);
// As git shows it: "main" for "refs/heads/main".
std::string short_ref(const std::string& name);

inline constexpr std::string_view stash_log = "refs/stash";  // beneath logs/

// Lines like "main moved from 1a2b3c4 to 5d6e7f8". None if the two mean the same.
std::vector<std::string> git_changes(Transaction& store, const Entry& from, const Entry& to);

}  // namespace envhost::checkpoint
