#include "trees/renamed_paths.hpp"

#include "git/similarity.hpp"

namespace envhost::checkpoint {
namespace {

constexpr int least_similarity = 50;
// A new file is compared with at most this many that are gone, as with git's diff.renameLimit.
constexpr std::size_t most_candidates = 1000;

std::string name_in_folder(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Whole folders where they were renamed whole, and all else file by file.
std::vector<Difference> units_of_renaming(Transaction& store,
                                          const std::vector<Difference>& differences) {
  std::set<const Difference*> whole;
  for (const auto& [old_place, new_place] : find_renames(store, differences)) {
    whole.insert({old_place, new_place});
  }
  std::vector<Difference> units;
  for (const Difference& difference : differences) {
    if (whole.contains(&difference)) {
      units.push_back(difference);
    } else {
      for_each_leaf(store, difference, [&](const Difference& leaf) { units.push_back(leaf); });
    }
  }
  return units;
}

std::optional<Signature> signature_of(Transaction& store, const Entry& file) {
  const std::optional<std::string> content = read_content(store, file);
  return content ? std::optional{Signature{*content}} : std::nullopt;
}

// Adds the files that were both renamed and edited.
void add_edited(Transaction& store, const std::vector<Difference>& units,
                std::vector<Rename>& renames) {
  std::set<const Difference*> paired;
  for (const auto& [from, to] : renames) {
    paired.insert({from, to});
  }
  std::vector<const Difference*> gone;
  std::vector<const Difference*> added;
  for (const Difference& unit : units) {
    if (!paired.contains(&unit) && unit.from.is_file() && unit.to.is_absent()) {
      gone.push_back(&unit);
    } else if (!paired.contains(&unit) && unit.from.is_absent() && unit.to.is_file()) {
      added.push_back(&unit);
    }
  }
  if (added.empty()) {
    return;
  }
  // Among too many, only files of the same name are compared.
  const auto group_of = [&](const Difference* file) {
    return gone.size() > most_candidates ? name_in_folder(file->path) : "";
  };
  std::map<std::string, std::vector<std::pair<const Difference*, Signature>>> groups;
  for (const Difference* file : gone) {
    auto& group = groups[group_of(file)];
    if (std::optional<Signature> signature =
            group.size() < most_candidates ? signature_of(store, file->from) : std::nullopt) {
      group.emplace_back(file, std::move(*signature));
    }
  }
  // The best matches come first: by similarity, and then by having the same name.
  std::multimap<std::pair<int, bool>, Rename, std::greater<>> matches;
  for (const Difference* file : added) {
    const auto& group = groups[group_of(file)];
    const std::optional<Signature> signature =
        group.empty() ? std::nullopt : signature_of(store, file->to);
    if (!signature) {
      continue;
    }
    std::pair best{0, false};
    const Difference* source = nullptr;
    for (const auto& [candidate, other] : group) {
      if (const std::pair score{signature->similarity_to(other),
                                name_in_folder(candidate->path) == name_in_folder(file->path)};
          score.first >= least_similarity && score > best) {
        best = score;
        source = candidate;
      }
    }
    if (source != nullptr) {
      matches.emplace(best, Rename{source, file});
    }
  }
  for (const auto& [score, match] : matches) {
    if (paired.insert(match.from).second) {
      renames.push_back(match);
    }
  }
}

}  // namespace

RenamedPaths renamed_paths(Transaction& store, const ObjectId& from, const ObjectId& to) {
  const std::vector<Difference> units = units_of_renaming(store, diff_trees(store, from, to));
  std::vector<Rename> renames = find_renames(store, units);
  add_edited(store, units, renames);
  RenamedPaths paths;
  std::set<std::pair<std::string, std::string>> seen;  // pairs of folders
  for (const auto& [old_place, new_place] : renames) {
    std::string old_path = old_place->path;
    std::string new_path = new_place->path;
    paths[new_path] = old_path;
    // Empty files are all alike, so they tell nothing about their folders.
    if (new_place->to.is_file() && read_content(store, new_place->to, 0)) {
      continue;
    }
    while (name_in_folder(old_path) == name_in_folder(new_path)) {
      old_path = parent_path(old_path);
      new_path = parent_path(new_path);
      if (!seen.emplace(old_path, new_path).second || !entry_at(store, to, old_path).is_absent() ||
          !entry_at(store, from, new_path).is_absent()) {
        break;
      }
      paths.try_emplace(new_path, old_path);
    }
  }
  return paths;
}

}  // namespace envhost::checkpoint
