#include "capture/attribution.hpp"

#include <envhost/operations/processes.hpp>

#include "paths/real_path.hpp"
#include "trees/ownership.hpp"
#include "trees/sqlite.hpp"
#include "wire/authorship.hpp"

namespace envhost::checkpoint {
namespace {

using Differences = std::vector<Difference>;

// Beyond this many differences, only files that are named like logs are read to see if they grew.
constexpr std::size_t most_files_tested = 64;
constexpr int most_changes_searched = 50;

// Moves the differences that `belongs` picks into a share.
void claim(Differences& rest, Share share, std::vector<Share>& shares, const auto& belongs) {
  std::erase_if(rest, [&](const Difference& difference) {
    if (!belongs(difference)) {
      return false;
    }
    share.edits[difference.path] =
        difference.is_of_mode() ? Entry{difference.to.state} : difference.to;
    return true;
  });
  if (!share.edits.empty()) {
    shares.push_back(std::move(share));
  }
}

// The guest withholds rights from a path that it cannot give its owner or its whole access list.
bool has_only_fewer_rights(const Difference& path) {
  const auto& [name, wanted, made, ignored_at] = path;
  return (path.is_of_mode() || (wanted.is_file() && made.is_file() && wanted.id == made.id)) &&
         made.state.mode != wanted.state.mode && (made.state.mode & ~wanted.state.mode) == 0;
}

void claim_for_undo(Transaction& store, const Claimant& undo, const ObjectId& to, Differences& rest,
                    std::vector<Share>& shares) {
  Differences astray = diff_trees(store, undo.target.value(), to);
  std::erase_if(astray, [&](const Difference& one) {
    return has_only_fewer_rights(one) || is_copy_of_image_file(store, one);
  });
  claim(rest, {{&undo}}, shares, [&](const Difference& difference) {
    return lies_in(difference.path, worktree_folder) ||
           std::ranges::none_of(astray, [&](const Difference& other) {
             return other.is_of_mode() ? other.path == difference.path
                                       : lies_in(difference.path, other.path);
           });
  });
}

void claim_for_file_operation(const Claimant& operation, Differences& rest,
                              std::vector<Share>& shares) {
  const auto is_at_target = [&](const Difference& difference) {
    std::string path = difference.path;
    utf8::repair(path);  // as the targets were, on their way through JSON
    return std::ranges::any_of(operation.step.paths, [&](const std::string& target) {
      return lies_in(path, target) || (!difference.is_of_mode() && lies_in(target, path));
    });
  };
  // A file with several hard links changes under all of its names.
  std::set<std::pair<ObjectId, ObjectId>> rewritten;
  for (const Difference& difference : rest) {
    if (difference.from.is_file() && difference.to.is_file() && is_at_target(difference)) {
      rewritten.emplace(difference.from.id, difference.to.id);
    }
  }
  claim(rest, {{&operation}, !operation.is_alive}, shares, [&](const Difference& difference) {
    return is_at_target(difference) || rewritten.contains({difference.from.id, difference.to.id});
  });
}

bool has_only_grown(Transaction& store, const Entry& from, const Entry& to) {
  if (!from.is_file() || !to.is_file() || from.state.mode != to.state.mode || from.id == to.id ||
      (from.chunked && !to.chunked) || from.id.is_of_image() || to.id.is_of_image()) {
    return false;
  }
  if (!to.chunked) {
    return store.get(to.id).content.starts_with(store.get(from.id).content);
  }
  // Growth changes no chunk but the last.
  const std::vector<ObjectId> chunks = read_chunk_list(store, to.id);
  const std::vector<ObjectId> old_chunks =
      from.chunked ? read_chunk_list(store, from.id) : std::vector<ObjectId>{};
  std::size_t next = old_chunks.empty() ? 0 : old_chunks.size() - 1;
  if (chunks.size() <= next ||
      !std::ranges::equal(std::span{old_chunks}.first(next), std::span{chunks}.first(next)) ||
      (from.chunked && !store.has_chunk(old_chunks.back()))) {
    return false;
  }
  const std::string old_end =
      from.chunked ? store.get_chunk(old_chunks.back()) : store.get(from.id).content;
  std::string new_end;
  for (; next < chunks.size() && new_end.size() < old_end.size() && store.has_chunk(chunks[next]);
       ++next) {
    new_end += store.get_chunk(chunks[next]);
  }
  return new_end.starts_with(old_end);
}

// Whether a command line sends output to a file of that name, as opposed to only reading it.
bool redirects_to(std::string_view command, const std::string& name) {
  for (std::size_t at = 0; (at = command.find(name, at)) != std::string_view::npos; ++at) {
    const std::string_view before = command.substr(0, command.find_last_of(" >", at) + 1);
    if (before.substr(0, before.find_last_not_of(' ') + 1).ends_with('>') ||
        before.find("tee ") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

// Whether the file's previous change shows that something in the background keeps adding to it.
bool was_last_written_in_background(const Situation& situation, const Difference& file,
                                    bool is_named) {
  Transaction& store = situation.store;
  bool verdict = false;
  int changes_left = most_changes_searched;
  store.for_each_record([&](const Record& record) {
    if (!record.change || !record.change->from_tree) {
      return --changes_left > -most_changes_searched;
    }
    const Entry from = entry_at(store, ObjectId::parse(*record.change->from_tree), file.path);
    const Entry to = entry_at(store, record.tree_id(), file.path);
    if (from == to) {
      return --changes_left > 0;
    }
    if (record.operation == StartProcess::about.name) {
      verdict = situation.processes_running && !is_named;
    } else if (record.change->steps.empty() && is_named_like_a_log(file.path) && !is_named) {
      verdict = has_only_grown(store, from, to);
    }
    return false;
  });
  return verdict;
}

std::set<std::string> find_logs(const Situation& situation, const Differences& differences,
                                const OpenStep& step) {
  std::set<std::string> logs;
  std::vector<std::string> suspects;
  for (const Difference& file : differences) {
    const std::string name = last_name(file.path);
    const bool looks_like_one = is_named_like_a_log(file.path);
    // A database's journal grows too, and the command may well be the reason.
    if ((differences.size() > most_files_tested && !looks_like_one) || is_in_git(file.path) ||
        database_files(name)[0] != name || redirects_to(step.summary, name)) {
      continue;
    }
    // The summary of a long command is cut short, and the rest may name any file.
    const bool is_named =
        step.summary.find(name) != std::string::npos || step.summary.ends_with("...");
    const bool is_unseen = file.from.is_uncaptured() && file.to.is_uncaptured() && !is_named;
    if (!is_unseen && !has_only_grown(situation.store, file.from, file.to)) {
      continue;
    }
    if ((looks_like_one && situation.processes_running &&
         step.operation == ExecuteCommand::about.name) ||
        (!is_unseen && step.kind == StepKind::command &&
         was_last_written_in_background(situation, file, is_named))) {
      logs.insert(file.path);
    } else {
      suspects.push_back(file.path);
    }
  }
  const std::int64_t step_age_ms = wall_time_ms() - step.started_ms;
  for (const auto& [path, writer] : situation.workspace.writers_of(suspects)) {
    if (writer.age_ms.value_or(max_json_integer) >
        step_age_ms + (step.operation == StartProcess::about.name ? 20 : 0)) {
      logs.insert(path);
    }
  }
  return logs;
}

// The differences in which nothing has changed since that time.
std::set<std::string> find_older(const Situation& situation, const Differences& differences,
                                 std::int64_t time_ms) {
  std::string records;
  std::vector<const Difference*> owners;
  for (const Difference& whole : differences) {
    const auto ask_about = [&](const Difference& part) {
      encode({part.path}, records);
      owners.push_back(&whole);
    };
    ask_about(whole);
    if (whole.to.is_folder() && !whole.is_of_mode()) {
      for_each_leaf(situation.store, whole, ask_about);
    }
  }
  BytesSource source{records};
  std::set<std::string> older;
  for (const std::int64_t number :
       situation.workspace.call(wire::FindOlderPaths{time_ms}, &source).paths) {
    if (const Difference* whole = std::exchange(owners.at(number), nullptr)) {
      older.insert(whole->path);
    }
  }
  for (const Difference* newer : owners) {
    older.erase(newer != nullptr ? newer->path : "");
  }
  return older;
}

// Only the last share can have the changes of ownership, since they are in no edit.
void claim_owners(Share claimed, std::vector<Share>& shares) {
  const auto own = std::ranges::find(shares, claimed.owners, &Share::owners);
  if (claimed.owners.front()->target && shares.size() > (own != shares.end() ? 1 : 0)) {
    return;  // an undo's share must stay the first
  }
  if (own != shares.end()) {
    claimed = std::move(*own);
    shares.erase(own);
  }
  claimed.reowns = true;
  shares.push_back(std::move(claimed));
}

}  // namespace

std::vector<Share> attribute(const Situation& situation, const ObjectId& from, const ObjectId& to,
                             const std::vector<Claimant>& claimants) {
  Differences rest = diff_trees(situation.store, from, to);
  std::vector<Share> shares;
  Differences earlier;
  if (const Claimant& only = claimants.front();
      claimants.size() == 1 && only.began_ms > only.step.started_ms) {
    const std::set<std::string> older = find_older(situation, rest, only.began_ms.value_or(0));
    const auto is_older = [&](const Difference& one) { return older.contains(one.path); };
    std::ranges::copy_if(rest, std::back_inserter(earlier), is_older);
    std::erase_if(rest, is_older);
  }
  Share of_commands;
  Share of_lingering{.unsure = true};
  for (const Claimant& claimant : claimants) {
    if (claimant.target) {
      claim_for_undo(situation.store, claimant, to, rest, shares);
    } else if (claimant.step.kind == StepKind::files &&
               (claimant.is_alive || !claimant.step.client.empty())) {
      claim_for_file_operation(claimant, rest, shares);
    } else {
      const bool has_ended = !claimant.is_alive || claimant.step.kind == StepKind::lingering;
      (has_ended ? of_lingering : of_commands).owners.push_back(&claimant);
    }
  }
  of_commands.unsure = of_commands.owners.size() > 1;
  const Share& share = of_commands.owners.empty() ? of_lingering : of_commands;
  if (!share.owners.empty()) {
    const std::set<std::string> logs = find_logs(situation, rest, share.owners.front()->step);
    claim(rest, share, shares,
          [&](const Difference& difference) { return !logs.contains(difference.path); });
  }
  rest.insert(rest.end(), earlier.begin(), earlier.end());
  claim(rest, {}, shares, [](const Difference&) { return true; });
  if (Share claimed = claimants.front().target ? Share{{&claimants.front()}} : share;
      !claimed.owners.empty() && !diff_owners(situation.store, from, to).empty()) {
    claim_owners(std::move(claimed), shares);
  }
  return shares;
}

bool is_named_like_a_log(const std::string& path) {
  const std::string name = last_name(path);
  return name.ends_with(".log") || name == "log" || name == "nohup.out";
}

std::int64_t wall_time_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
}

}  // namespace envhost::checkpoint
