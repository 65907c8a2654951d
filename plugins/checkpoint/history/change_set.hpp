// The difference between two states as a person wants to hear it: sources first, an ignored folder
// as one line, and git's state in git's words. Caches and a refreshed git index are no change at
// all.
#pragma once

#include "history/path_hiding.hpp"
#include "history/steps.hpp"

namespace envhost::checkpoint {

struct ChangeView {
  PathFilter filter{};
  PathHiding hiding{};
  bool opens_ignored_folders = false;
  bool heeds_index = false;  // a file that git tracks is not ignored, whatever the rules say
};

struct ChangeSet {
  ChangeSet(Transaction& store, const ObjectId& from, const ObjectId& to,
            const ChangeView& view = {}, const std::vector<Difference>& reowned = {});
  // With the paths to which the step gave other owners or attributes.
  static ChangeSet of(Transaction& store, const Step& step, const ChangeView& view = {});

  [[nodiscard]] bool empty() const { return lines.empty(); }

  std::vector<FileChange> lines;
  std::vector<Difference> files;         // those of the lines that are one file or link
  std::array<std::int64_t, 3> counts{};  // of paths, by ChangeKind
  std::vector<std::string> git;
  std::vector<std::string> lost;
  std::vector<NotCaptured> left_out;

 private:
  void add_leaf(const Difference& leaf, const ChangeView& view);
  void add_reowned(const std::vector<Difference>& reowned,
                   const std::vector<Difference>& differences, const ChangeView& view);
  void add_git_folder(Transaction& store, const Difference& folder);

  std::vector<FileChange> ignored_lines_;
  std::vector<FileChange> git_lines_;
};

// The first 100 paths that a step destroyed and no checkpoint holds. `changes` are the step's.
std::vector<std::string> lost_by(const Step& step, const ChangeSet& changes,
                                 const PathHiding& hiding);

// What the call with that sequence number changed, for its result.
std::optional<StepChanges> changes_of(Transaction& store, std::int64_t sequence,
                                      const ChangeView& view);

// Empty for an empty list, which results leave out.
template <class Item>
std::optional<std::vector<Item>> first_of(std::vector<Item> items, std::size_t most) {
  items.resize(std::min(items.size(), most));
  return items.empty() ? std::nullopt : std::optional{std::move(items)};
}

inline constexpr std::size_t most_listed = 100;

}  // namespace envhost::checkpoint
