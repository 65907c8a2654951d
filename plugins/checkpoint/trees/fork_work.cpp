#include "trees/fork_work.hpp"

#include <ranges>
#include <sstream>

#include "trees/git_index.hpp"
#include "trees/git_state.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::ptrdiff_t most_branches_named = 20;
// This sorts after the branches, tags and stashes, so a commit that has such a name keeps it.
constexpr std::string_view left_commit = "refs/unnamed-";

// Of a repository that was made in the fork.
Entry without_settings(Transaction& store, const Entry& git_folder) {
  constexpr std::array<std::string_view, 7> harmless{"HEAD",  "objects", "refs",   "packed-refs",
                                                     "index", "logs",    "shallow"};
  Listing listing = read_listing(store, git_folder);
  std::erase_if(listing,
                [&](const auto& entry) { return std::ranges::count(harmless, entry.first) == 0; });
  return git_folder.is_folder() ? Entry{git_folder.state, write_listing(store, listing)} : Entry{};
}

ObjectId files_of(Transaction& store, const ForkTrees& trees, std::vector<Conflict>& left_behind) {
  std::set<std::string> git_folders;
  for (const Difference& difference : diff_trees(store, trees.base, trees.tip)) {
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      if (std::string folder = git_folder_of(leaf.path); !folder.empty()) {
        git_folders.insert(std::move(folder));
      } else if (leaf.to.is_uncaptured() && !leaf.to.is_skipped_as(SkipReason::cache) &&
                 !leaf.to.is_skipped_as(SkipReason::special)) {
        left_behind.push_back({leaf.path, "is not captured in the fork, so it would stay there"});
      }
    });
  }
  TreeEdits edits;
  for (const std::string& path : git_folders) {
    const Entry base = entry_at(store, trees.base, path);
    const Entry tip = entry_at(store, trees.tip, path);
    const std::string parent = parent_path(path);
    if (!parent.empty() && !entry_at(store, trees.tip, parent).is_folder()) {
      continue;  // the whole of an inner repository was deleted
    }
    edits[path] = base.is_absent() ? without_settings(store, tip) : base;
    for (const std::string& line : base.is_folder() && tip.is_folder()
                                       ? git_changes(store, base, tip)
                                       : std::vector<std::string>{}) {
      const auto says = [&](const char* words) { return line.find(words) != std::string::npos; };
      if (line.starts_with("modules")
              ? says(" moved from ") || says(" was made at ") || says(" was added")
              : !parent.empty() && (says(" moved from ") || says(" was made at "))) {
        left_behind.push_back(
            {path, "has commits of an inner repository, which would stay in the fork"});
        break;
      }
    }
  }
  return edit_tree(store, trees.tip, edits, trees.base);
}

// The fork wrote these names, so only what is surely fit for a branch is kept of them.
std::string plain_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; }, '-');
  return name.substr(0, 100);
}

// The refs, and made-up ones for the commits that only a log names.
Refs tips_of_work(Transaction& store, const Listing& git_folder) {
  Refs refs = read_refs(store, git_folder);
  for (const std::string& commit : left_commits(store, git_folder)) {
    refs.try_emplace(std::string{left_commit} + commit.substr(0, 7), commit);
  }
  // Only the latest stash has a ref. Each line of its log has an older commit and then a stash's.
  const Entry logs = git_folder.get("logs");
  std::istringstream lines{
      logs.is_folder() ? read_content(store, entry_at(store, logs.id, stash_log)).value_or("")
                       : ""};
  int number = 0;
  for (std::string older, commit; lines >> older >> commit; std::getline(lines, older)) {
    refs[std::string{stash_log} + '-' + std::to_string(++number)] = commit;
  }
  return refs;
}

// No branch is ever moved: a commit that no ref names yet gets a branch whose name is free.
Refs new_branches(const std::string& fork, const Refs& base, Refs tip, const Refs& now) {
  std::set<std::string> named;
  for (const Refs* refs : {&base, &now}) {
    for (const auto& [ref, commit] : *refs) {
      named.insert(commit);
    }
  }
  Refs branches;
  const auto add = [&](const std::string& wanted, const std::string& commit) {
    if (commit.empty() || commit.find_first_not_of("0123456789abcdef") != std::string::npos ||
        !named.insert(commit).second) {
      return;
    }
    const auto is_taken = [&](const std::string& name) {
      const auto beneath = now.lower_bound(name + '/');
      return now.contains(name) || branches.contains(name) ||
             (beneath != now.end() && beneath->first.starts_with(name + '/'));
    };
    std::string name = wanted;
    for (int number = 2; is_taken(name); ++number) {
      name = wanted + '-' + std::to_string(number);
    }
    branches[name] = commit;
  };
  const std::string first = "refs/heads/fork-" + plain_name(fork);
  add(first, tip["HEAD"].starts_with("ref: ") ? tip[tip["HEAD"].substr(5)] : tip["HEAD"]);
  for (const auto& [ref, commit] : tip) {
    if (ref.starts_with("refs/heads/") || ref.starts_with("refs/tags/") ||
        ref.starts_with("refs/notes/") || ref.starts_with(stash_log) ||
        ref.starts_with(left_commit)) {
      add(first + '-' + plain_name(short_ref(ref)), commit);
    }
  }
  return branches;
}

// Never replaces an object, and takes no file that points git elsewhere, as info/alternates does.
void add_objects(Transaction& store, const ForkTrees& trees, const std::string& folder,
                 TreeEdits& edits) {
  for (const Difference& difference :
       diff_trees(store, trees.now, trees.tip, PathFilter{std::vector{folder}, ""})) {
    for_each_leaf(store, difference, [&](const Difference& leaf) {
      const std::string name = last_name(leaf.path);
      if (leaf.from.is_absent() && leaf.to.is_file() && leaf.path.starts_with(folder + '/') &&
          (name.find_first_not_of("0123456789abcdef") == std::string::npos ||
           name.starts_with("pack-"))) {
        edits[leaf.path] = leaf.to;
      }
    });
  }
}

}  // namespace

ForkWork work_of_fork(Transaction& store, const std::string& name, ForkTrees trees) {
  trees.tip = with_machine_of(store, trees.tip, trees.base);  // a merge brings only the workspace
  ForkWork work{.with_branches = trees.now};
  work.files = files_of(store, trees, work.left_behind);
  const auto git_in = [&](const ObjectId& tree) {
    return read_listing(store, entry_at(store, tree, ".git"));
  };
  Listing git = git_in(trees.now);
  Refs base = tips_of_work(store, git_in(trees.base));
  Refs tip = tips_of_work(store, git_in(trees.tip));
  for (const char* mark : {"MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"}) {
    if (git_in(trees.tip).contains(mark) && !git_in(trees.base).contains(mark)) {
      work.left_behind.push_back({".git", "is in the middle of a merge or a rebase in the fork"});
    }
  }
  if (trees.counts_index && has_staged_only(store, git_in(trees.base).get("index"), trees.tip)) {
    work.left_behind.push_back({".git/index", "stages content that is nowhere else"});
  }
  const Listing outer = read_listing(store, entry_at(store, trees.now, worktree_folder));
  const Refs branches = new_branches(name, base, tip, read_refs(store, git.empty() ? outer : git));
  if (!entry_at(store, trees.base, ".git").is_folder() ||
      (branches.empty() && base["reftable"] == tip["reftable"])) {
    return work;
  }
  if (git.empty() && !outer.empty()) {
    std::string refspecs;
    for (const auto& [branch, commit] : branches | std::views::take(most_branches_named)) {
      refspecs.append(" ").append(commit).append(":").append(short_ref(branch));
    }
    work.left_behind.push_back(
        {".git", "leads outside the workspace, so the fork's commits need `git fetch FOLDER" +
                     refspecs + "` first, with the folder of the fork"});
    return work;
  }
  if (!git.contains("HEAD") || git.contains("reftable") || !tip["reftable"].empty()) {
    work.left_behind.push_back(
        {".git", "is gone or has a reftable, so it cannot take the fork's commits"});
    return work;
  }
  write_refs(store, git, branches);
  TreeEdits edits{{".git/refs", git.get("refs")}};
  add_objects(store, trees, ".git/objects", edits);
  add_objects(store, trees, ".git/lfs/objects", edits);
  work.with_branches = edit_tree(store, trees.now, edits, trees.tip);
  return work;
}

}  // namespace envhost::checkpoint
