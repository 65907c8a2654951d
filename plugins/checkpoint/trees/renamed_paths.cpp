#include "trees/renamed_paths.hpp"

#include "git/similarity.hpp"

namespace envhost::checkpoint {
namespace {

constexpr int least_similarity = 50;
// As with git's diff.renameLimit, the work has a bound: this many files with as many others.
constexpr std::size_t most_candidates = 1000;
// Another new file may have a better claim to the best match, so a few are kept.
constexpr std::size_t matches_per_file = 4;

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
  return content && !content->empty() ? std::optional{Signature{*content}} : std::nullopt;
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
    return gone.size() * added.size() > most_candidates * most_candidates
               ? name_in_folder(file->path)
               : "";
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
  using Matches = std::multimap<std::pair<int, bool>, Rename, std::greater<>>;
  Matches matches;
  for (const Difference* file : added) {
    const auto& group = groups[group_of(file)];
    const std::optional<Signature> signature =
        group.empty() ? std::nullopt : signature_of(store, file->to);
    if (!signature) {
      continue;
    }
    Matches best;
    for (const auto& [candidate, other] : group) {
      const int similarity = signature->similarity_to(other);
      if (similarity < least_similarity) {
        continue;
      }
      if (const bool is_namesake = name_in_folder(candidate->path) == name_in_folder(file->path);
          is_namesake || !(signature->is_small() || other.is_small())) {
        best.emplace(std::pair{similarity, is_namesake}, Rename{candidate, file});
      }
      if (best.size() > matches_per_file) {
        best.erase(std::prev(best.end()));
      }
    }
    matches.merge(best);
  }
  for (const auto& [score, match] : matches) {
    if (!paired.contains(match.from) && !paired.contains(match.to)) {
      paired.insert({match.from, match.to});
      renames.push_back(match);
    }
  }
}

// Adds each new folder that holds renamed files, with the folder that most of them came from.
void add_folders(Transaction& store, const ObjectId& from, const ObjectId& to,
                 const std::vector<Rename>& renames, RenamedPaths& paths) {
  std::map<ObjectId, int> copies;
  for (const Rename& rename : renames) {
    ++copies[rename.from->from.id];
  }
  PathLookup before{store, from};
  PathLookup after{store, to};
  std::map<std::string, std::map<std::string, int>> votes;  // by the new folder, then the old one
  for (const auto& [old_place, new_place] : renames) {
    // Files that are empty or have copies can be paired in any way, so they tell nothing.
    if (copies[old_place->from.id] > 1 || read_content(store, new_place->to, 0)) {
      continue;
    }
    std::string old_path = old_place->path;
    std::string new_path = new_place->path;
    while (name_in_folder(old_path) == name_in_folder(new_path)) {
      old_path = parent_path(old_path);
      new_path = parent_path(new_path);
      if (!after.at(old_path).is_absent() || !before.at(new_path).is_absent()) {
        break;
      }
      ++votes[new_path][old_path];
    }
  }
  for (const auto& [folder, sources] : votes) {
    paths[folder] =
        std::ranges::max_element(sources, {}, [](const auto& one) { return one.second; })->first;
  }
}

}  // namespace

RenamedPaths renamed_paths(Transaction& store, const ObjectId& from, const ObjectId& to) {
  const std::vector<Difference> units = units_of_renaming(store, diff_trees(store, from, to));
  std::vector<Rename> renames = find_renames(store, units);
  add_edited(store, units, renames);
  RenamedPaths paths;
  for (const auto& [old_place, new_place] : renames) {
    paths[new_place->path] = old_place->path;
  }
  add_folders(store, from, to, renames, paths);
  return paths;
}

}  // namespace envhost::checkpoint
