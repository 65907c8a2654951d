#include "trees/git_index.hpp"

#include "git/libgit2.hpp"
#include "paths/git_index.hpp"
#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {
namespace {

class GitIndex {
 public:
  // An absent file is an empty index. libgit2 reads and writes only files, so this makes one.
  GitIndex(Transaction& store, const Entry& entry) {
    const std::optional<std::string> bytes = read_content(store, entry, paths::largest_git_index);
    git_index* opened = nullptr;
    path_ = store.scratch_file(bytes.value_or(""));
    if (entry.is_absent()) {
      ::unlink(path_.c_str());
    }
    if ((bytes || entry.is_absent()) && LIBGIT2(git_index_open)(&opened, path_.c_str()) == 0) {
      index_ = {opened, LIBGIT2(git_index_free)};
    }
  }

  explicit operator bool() const { return index_ != nullptr; }

  void for_each(const auto& visit) const {
    for (std::size_t number = 0; number < LIBGIT2(git_index_entrycount)(index_.get()); ++number) {
      visit(*LIBGIT2(git_index_get_byindex)(index_.get(), number));
    }
  }

  [[nodiscard]] const git_index_entry* like(const git_index_entry& entry) const {
    return LIBGIT2(git_index_get_bypath)(index_.get(), entry.path, GIT_INDEX_ENTRY_STAGE(&entry));
  }

  // Puts `wanted` in the place of `place`, or nothing.
  void set(const git_index_entry& place, const git_index_entry* wanted) {
    check_git(wanted != nullptr ? LIBGIT2(git_index_add)(index_.get(), wanted)
                                : LIBGIT2(git_index_remove)(index_.get(), place.path,
                                                            GIT_INDEX_ENTRY_STAGE(&place)),
              "cannot change git's index");
  }

  std::string bytes() {
    check_git(LIBGIT2(git_index_write)(index_.get()), "cannot write git's index");
    return read_all(
        Fd::checked(::open(path_.c_str(), O_RDONLY | O_CLOEXEC), "cannot read git's index").get(),
        2 * paths::largest_git_index);
  }

 private:
  std::string path_;
  GitOwner<git_index> index_{nullptr, nullptr};
};

bool is_staged_alike(const git_index_entry* one, const git_index_entry* other) {
  if (one == nullptr || other == nullptr) {
    return one == other;
  }
  return one->mode == other->mode && std::ranges::equal(one->id.id, other->id.id) &&
         ((one->flags ^ other->flags) & GIT_INDEX_ENTRY_VALID) == 0 &&
         ((one->flags_extended ^ other->flags_extended) & GIT_INDEX_ENTRY_EXTENDED_FLAGS) == 0;
}

// One entry for each path and stage that differs.
std::vector<const git_index_entry*> staged_differently(const GitIndex& one, const GitIndex& other) {
  std::vector<const git_index_entry*> entries;
  one.for_each([&](const git_index_entry& entry) {
    entries.insert(entries.end(), is_staged_alike(&entry, other.like(entry)) ? 0 : 1, &entry);
  });
  other.for_each([&](const git_index_entry& entry) {
    entries.insert(entries.end(), one.like(entry) == nullptr ? 1 : 0, &entry);
  });
  return entries;
}

// The entries without their stat data. Empty if the index cannot be read, or is split.
std::optional<std::string> entries_of(Transaction& store, const Entry& index) {
  if (index.is_absent()) {
    return "";
  }
  const std::string bytes = read_content(store, index, paths::largest_git_index).value_or("");
  for (const std::size_t id_size : paths::git_id_sizes) {
    std::string entries;
    const auto extensions =
        paths::read_git_index(bytes, id_size, [&](std::string_view, std::string_view entry) {
          entries.append(entry.substr(paths::git_mode_at, 4))
              .append(entry.substr(paths::git_stat_size));
        });
    // A split index has the rest of its entries in another file, which this extension names.
    if (extensions && !extensions->starts_with("link")) {
      return entries;
    }
  }
  return {};
}

}  // namespace

bool stage_the_same(Transaction& store, const Entry& one, const Entry& other) {
  if (are_same(store, one, other)) {
    return true;
  }
  const std::optional<std::string> entries = entries_of(store, one);
  return entries && entries == entries_of(store, other);
}

std::vector<std::string> newly_staged(Transaction& store, const Entry& from, const Entry& to) {
  std::vector<std::string> ids;
  if (stage_the_same(store, from, to)) {
    return ids;
  }
  const GitIndex old_index{store, from};
  if (const GitIndex new_index{store, to}; old_index && new_index) {
    new_index.for_each([&](const git_index_entry& entry) {
      if (entry.mode != GIT_FILEMODE_COMMIT &&
          (entry.flags_extended & GIT_INDEX_ENTRY_INTENT_TO_ADD) == 0 &&
          !is_staged_alike(&entry, old_index.like(entry))) {
        ids.push_back(
            ObjectId::from_raw({reinterpret_cast<const char*>(entry.id.id), ObjectId::size}).hex());
      }
    });
  }
  return ids;
}

void add_tracked_paths(Transaction& store, const ObjectId& tree, std::set<std::string>& paths) {
  const Entry index = entry_at(store, tree, ".git/index");
  if (const std::optional<std::string> bytes =
          index.is_file() ? read_content(store, index, paths::largest_git_index) : std::nullopt) {
    paths::read_git_index(*bytes, ObjectId::size,
                          [&](std::string_view path, std::string_view) { paths.emplace(path); });
  }
}

bool has_staged_only(Transaction& store, const Entry& earlier, const ObjectId& tree) {
  const Entry index = entry_at(store, tree, ".git/index");
  const std::vector<std::string> listed = newly_staged(store, earlier, index);
  const std::set<std::string> fresh{listed.begin(), listed.end()};
  const std::string bytes =
      fresh.empty() ? "" : read_content(store, index, paths::largest_git_index).value_or("");
  bool differs = false;
  const auto extensions = paths::read_git_index(
      bytes, ObjectId::size, [&](std::string_view path, std::string_view entry) {
        const ObjectId id = ObjectId::from_raw(entry.substr(paths::git_stat_size));
        differs = differs || (fresh.contains(id.hex()) && entry_at(store, tree, path).id != id);
      });
  // A commit notes its tree in the index. Staging sets the count of that tree's entries to -1.
  constexpr std::size_t count_at = 9;
  return differs &&
         !(extensions && extensions->starts_with("TREE") && extensions->at(count_at) != '-');
}

std::optional<Entry> revert_index(Transaction& store, const Entry& before, const Entry& after,
                                  const Entry& now) {
  if (stage_the_same(store, after, now)) {
    return before;
  }
  const GitIndex old_index{store, before};
  const GitIndex new_index{store, after};
  GitIndex present{store, now};
  if (!old_index || !new_index || !present) {
    return {};
  }
  for (const git_index_entry* place : staged_differently(old_index, new_index)) {
    if (is_staged_alike(present.like(*place), new_index.like(*place))) {
      present.set(*place, old_index.like(*place));
    } else if (!is_staged_alike(present.like(*place), old_index.like(*place))) {
      return {};
    }
  }
  return write_content(store, present.bytes(), now.is_file() ? now.state.mode : 0644);
}

}  // namespace envhost::checkpoint
