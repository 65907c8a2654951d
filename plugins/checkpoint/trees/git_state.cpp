#include "trees/git_state.hpp"

#include <sstream>

#include "trees/carried_metadata.hpp"
#include "trees/git_index.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::int64_t largest_ref_file = 256 * limits::mib;
constexpr const char* packed_refs = "packed-refs";

std::string first_line(Transaction& store, const Entry& entry) {
  const std::string text = read_content(store, entry).value_or("");
  return text.substr(0, text.find_first_of("\r\n"));
}

// In HEAD's log, the branch that was left follows these words, or the commit if HEAD was detached.
constexpr std::string_view checkout = "\tcheckout: moving from ";

std::string reflog_in(Transaction& store, const Listing& git_folder) {
  return read_content(store, read_listing(store, git_folder.get("logs")).get("HEAD"),
                      largest_ref_file)
      .value_or("");
}

// Each line of packed-refs, with the ref that it is about. A peeled tag's line follows that tag's.
void for_each_packed(std::string_view text, const auto& visit) {
  for (std::string name; !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (!line.starts_with('^')) {
      name = line.starts_with('#') ? "" : line.substr(line.find(' ') + 1);
    }
    visit(name, line);
  }
}

std::string short_value(const std::string& value) {
  return value.starts_with("ref: ") ? short_ref(value.substr(5)) : value.substr(0, 7);
}

void add_ref_changes(Transaction& store, const Listing& from, const Listing& to,
                     std::vector<std::string>& lines) {
  Refs before = read_refs(store, from);
  Refs after = read_refs(store, to);
  // Other worktrees move their own branches at any time, so of those only a deletion counts.
  const bool is_worktree = to.contains(worktree_branch_file);
  const std::set<std::string> own = own_branches(store, from, to);
  for (const std::string& name : changed_refs(before, after)) {
    const std::string& old_value = before[name];
    const std::string& new_value = after[name];
    if (name == "reftable" ||
        (is_worktree && name != "HEAD" && !own.contains(name) && !new_value.empty())) {
      continue;
    }
    if (!old_value.empty() && !new_value.empty()) {
      lines.push_back(short_ref(name) + " moved from " + short_value(old_value) + " to " +
                      short_value(new_value));
    } else if (!is_worktree || new_value.empty()) {
      lines.push_back(short_ref(name.substr(0, name.find(' '))) +
                      (old_value.empty() ? " was made at " + short_value(new_value)
                                         : " was deleted from " + short_value(old_value)));
    }
  }
}

bool lost_objects(Transaction& store, const Entry& from, const Entry& to) {
  if (!from.is_folder() || !to.is_folder()) {
    return from.state.is_captured();
  }
  // What lies in info/ is only a cache.
  return std::ranges::any_of(diff_trees(store, from.id, to.id), [](const Difference& difference) {
    return difference.from.state.is_captured() && !difference.path.starts_with("info/") &&
           !difference.path.ends_with(".lock");
  });
}

std::string work_under_way(std::string_view name) {
  static const std::map<std::string_view, const char*> works{{"rebase-merge", "a rebase"},
                                                             {"rebase-apply", "a rebase"},
                                                             {"MERGE_HEAD", "a merge"},
                                                             {"REVERT_HEAD", "a revert"},
                                                             {"CHERRY_PICK_HEAD", "a cherry-pick"},
                                                             {"BISECT_LOG", "a bisection"}};
  const auto found = works.find(name);
  return found != works.end() ? found->second : "";
}

// For modules/ and worktrees/, whose folders may lie at any depth.
void add_inner_changes(Transaction& store, const std::string& path, const Entry& from,
                       const Entry& to, std::vector<std::string>& lines) {
  if (!from.is_folder() || !to.is_folder()) {
    lines.push_back(path + (from.is_absent() ? " was added"
                            : to.is_absent() ? " was removed"
                                             : " changed"));
  } else if (is_git_folder(store, ".git/" + path, from)) {
    for (const std::string& line : git_changes(store, from, to)) {
      lines.push_back(path + ": " + line);
    }
  } else {
    const Listing before = read_listing(store, from);
    Listing after = read_listing(store, to);
    for (const auto& [name, entry] : before) {
      after.try_emplace(name);
    }
    for (const auto& [name, entry] : after) {
      if (!are_same(store, before.get(name), entry) && !name.ends_with(".lock") &&
          (path != "info" || name != "refs")) {
        add_inner_changes(store, path + '/' + name, before.get(name), entry, lines);
      }
    }
  }
}

}  // namespace

GitPart git_part(std::string_view name) {
  static const std::map<std::string_view, GitPart> parts{{"objects", GitPart::objects},
                                                         {"lfs", GitPart::objects},
                                                         {"refs", GitPart::refs},
                                                         {packed_refs, GitPart::refs},
                                                         {"index", GitPart::index},
                                                         {"logs", GitPart::logs},
                                                         {"config", GitPart::settings},
                                                         {"config.worktree", GitPart::settings},
                                                         {"hooks", GitPart::settings},
                                                         {worktree_branch_file, GitPart::branch},
                                                         {"FETCH_HEAD", GitPart::scratch},
                                                         {"ORIG_HEAD", GitPart::scratch},
                                                         {"COMMIT_EDITMSG", GitPart::scratch},
                                                         {"AUTO_MERGE", GitPart::scratch},
                                                         {"REBASE_HEAD", GitPart::scratch},
                                                         {"MERGE_MSG", GitPart::scratch},
                                                         {"MERGE_MODE", GitPart::scratch},
                                                         {"gc.log", GitPart::scratch},
                                                         {"gc.pid", GitPart::scratch},
                                                         {"worktrees", GitPart::worktrees}};
  if (const auto found = parts.find(name); found != parts.end()) {
    return found->second;
  }
  if (name.starts_with("sharedindex.")) {
    return GitPart::objects;
  }
  return name.ends_with(".lock") || name.starts_with("fsmonitor") ? GitPart::scratch
                                                                  : GitPart::other;
}

bool is_git_folder(Transaction& store, const std::string& path, const Entry& entry) {
  if (!entry.is_folder() || path.empty()) {
    return false;
  }
  if (last_name(path) == ".git" || path == worktree_folder) {
    return true;
  }
  const Listing listing = read_listing(store, entry);
  return listing.get("HEAD").is_file() &&
         ((listing.contains("objects") && listing.contains("refs")) ||
          listing.contains("commondir"));
}

std::string git_folder_of(const std::string& path) {
  std::string folder;
  for_each_name(path, [&](std::string_view name, bool /*is_last*/) {
    if (folder.empty() && (name == ".git" || name == worktree_folder)) {
      folder = path.substr(0, name.data() + name.size() - path.data());
    }
  });
  return folder;
}

Refs read_refs(Transaction& store, const Listing& git_folder) {
  Refs refs;
  for (const std::string_view file : {std::string_view{packed_refs}, worktree_branch_file}) {
    for_each_packed(read_content(store, git_folder.get(file), largest_ref_file).value_or(""),
                    [&](const std::string& name, std::string_view line) {
                      refs.try_emplace(name, line.substr(0, line.find(' ')));
                    });
  }
  for_each_leaf(store, {"refs", {}, git_folder.get("refs")}, [&](const Difference& leaf) {
    if (leaf.to.is_file() && !leaf.path.ends_with(".lock")) {
      refs[leaf.path] = first_line(store, leaf.to);
    }
  });
  refs["HEAD"] = first_line(store, git_folder.get("HEAD"));
  refs["reftable"] = git_folder.contains("reftable") ? git_folder.get("reftable").id.hex() : "";
  std::erase_if(refs, [](const auto& ref) { return ref.first.empty() || ref.second.empty(); });
  return refs;
}

void write_refs(Transaction& store, Listing& git_folder, const Refs& changes) {
  // A file keeps its rights. A new one gets those of HEAD, which git made by the same rules.
  const auto file_like = [&](const Entry& old, std::string_view text) {
    const Entry model = old.is_file() ? old : git_folder.get("HEAD");
    Entry file = write_content(store, text, model.is_file() ? model.state.mode : 0644);
    carry_over(file, model, model);
    return file;
  };
  const Entry refs = git_folder.get("refs");
  PathLookup present{store, refs.is_folder() ? refs.id : ObjectId{}};
  TreeEdits edits;
  for (const auto& [name, value] : changes) {
    const std::string path = name.substr(name.find('/') + 1);
    edits[path] = value.empty() ? Entry{} : file_like(present.at(path), value + '\n');
  }
  Entry& loose = git_folder["refs"];
  loose = loose.is_folder() ? loose : Entry::folder({});
  loose.id = edit_tree(store, loose.id, edits);

  const Entry packed = git_folder.get(packed_refs);
  const std::string text = read_content(store, packed, largest_ref_file).value_or("");
  std::string kept;
  for_each_packed(text, [&](const std::string& name, std::string_view line) {
    if (const auto change = changes.find(name);
        change == changes.end() || !change->second.empty()) {
      kept.append(line) += '\n';
    }
  });
  if (kept != text) {
    git_folder[packed_refs] = file_like(packed, kept);
  }
}

std::set<std::string> own_branches(Transaction& store, const Listing& one, const Listing& other) {
  std::set<std::string> names;
  for (const Listing* folder : {&one, &other}) {
    const std::string head = first_line(store, folder->get("HEAD"));
    names.insert(head.substr(head.find(' ') + 1));
    for (const char* rebase : {"rebase-merge", "rebase-apply"}) {
      names.insert(first_line(store, read_listing(store, folder->get(rebase)).get("head-name")));
    }
  }
  const std::string earlier = reflog_in(store, one);
  const std::string later = reflog_in(store, other);
  for (std::size_t at = later.starts_with(earlier) ? earlier.size() : later.size();
       (at = later.find(checkout, at)) != std::string::npos;) {
    at += checkout.size();
    names.insert("refs/heads/" + later.substr(at, later.find(' ', at) - at));
  }
  return names;
}

std::vector<std::string> left_commits(Transaction& store, const Listing& git_folder) {
  std::vector<std::string> commits;
  std::set<std::string> made;
  std::istringstream lines{reflog_in(store, git_folder)};
  for (std::string from, to, rest; lines >> from >> to && std::getline(lines, rest);) {
    if (const std::size_t at = rest.find(checkout); at != std::string::npos) {
      if (from != to && made.contains(from) &&
          rest.substr(at + checkout.size()).starts_with(from + ' ')) {
        commits.push_back(from);
      }
      made.clear();
    } else if (rest.find("\treset: ") == std::string::npos) {
      made.insert(to);
    }
  }
  return commits;
}

std::vector<std::string> names_in_order(Transaction& store, const Entry& file) {
  std::vector<std::string> names;
  for_each_packed(read_content(store, file, largest_ref_file).value_or(""),
                  [&](const std::string& name, std::string_view) { names.push_back(name); });
  return names;
}

std::vector<std::string> changed_refs(const Refs& one, const Refs& other) {
  Refs changed;
  std::ranges::set_symmetric_difference(one, other, std::inserter(changed, changed.end()));
  std::vector<std::string> names;
  names.reserve(changed.size());
  for (const auto& [name, value] : changed) {
    names.push_back(name);
  }
  return names;
}

std::string short_ref(const std::string& name) {
  for (const std::string_view prefix : {"refs/heads/", "refs/remotes/", "refs/"}) {
    if (name.starts_with(prefix)) {
      return name.substr(prefix.size());
    }
  }
  return name;
}

std::vector<std::string> git_changes(Transaction& store, const Entry& from, const Entry& to) {
  if (!from.is_folder() || !to.is_folder()) {
    return {from.is_absent() ? "the repository was made"
            : to.is_absent() ? "the repository was deleted"
                             : "the repository changed"};
  }
  const Listing before = read_listing(store, from);
  Listing after = read_listing(store, to);
  // A sandbox's mounts keep the folder itself in place.
  if (before.contains("objects") && !after.contains("objects") && !after.contains("HEAD")) {
    return {"the repository was deleted"};
  }
  std::vector<std::string> lines;
  const auto differs = [&](std::string_view name) {
    return !are_same(store, before.get(name), after.get(name));
  };
  if (differs("refs") || differs(packed_refs) || differs("HEAD") || differs(worktree_branch_file)) {
    add_ref_changes(store, before, after, lines);
  }
  for (const auto& [name, entry] : before) {
    after.try_emplace(name);
  }
  for (const auto& [name, entry] : after) {
    const Entry old_entry = before.get(name);
    const GitPart part = differs(name) && name != "HEAD" ? git_part(name) : GitPart::scratch;
    if (part == GitPart::objects && lost_objects(store, old_entry, entry)) {
      lines.emplace_back("objects were removed or changed");
    } else if (part == GitPart::index && !stage_the_same(store, old_entry, entry)) {
      lines.emplace_back("the index changed");
    } else if (part == GitPart::logs &&
               !are_same(
                   store,
                   entry_at(store, old_entry.is_folder() ? old_entry.id : ObjectId{}, stash_log),
                   entry_at(store, entry.is_folder() ? entry.id : ObjectId{}, stash_log))) {
      lines.emplace_back("the list of stashes changed");
    } else if ((part == GitPart::logs || part == GitPart::refs) && old_entry.is_folder() &&
               !entry.is_folder()) {
      lines.push_back(name + " was removed");
    } else if (const std::string work = work_under_way(name);
               part == GitPart::other && !work.empty()) {
      lines.push_back(work + (old_entry.is_absent() ? " began"
                              : entry.is_absent()   ? " ended"
                                                    : " went on"));
    } else if (part == GitPart::other || part == GitPart::settings || part == GitPart::worktrees) {
      add_inner_changes(store, name, old_entry, entry, lines);
    }
  }
  if (lines.empty() && differs("logs") &&
      !reflog_in(store, after).starts_with(reflog_in(store, before))) {
    lines.emplace_back("the reflog was cut");
  }
  if (from.state.mode != to.state.mode) {
    lines.emplace_back("the folder's mode changed");
  }
  return lines;
}

}  // namespace envhost::checkpoint
