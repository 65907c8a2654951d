#include "history/steps.hpp"

#include <envhost/stable_hash.hpp>

#include "wire/activity.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t shortest_prefix = 4;
// An id that starts with this many given digits is taken to be the only one.
constexpr std::size_t unique_prefix = 12;

bool is_id_of(const std::string& name, const std::string& id) {
  return name.size() >= shortest_prefix && id.starts_with(name);
}

Error no_such(const char* what, const std::string& session, const std::string& name) {
  return {Code::not_found, "the session " + in_quotes(session) + " has no " + what + ' ' +
                               in_quotes(name) +
                               "; give an execution id or at least 4 characters of an id from "
                               "list_checkpoints or `envhost log`"};
}

template <class Found>
Found only_one_of(std::map<std::string, Found>& by_id, const char* what, const std::string& session,
                  const std::string& name) {
  if (by_id.size() > 1) {
    throw Error{Code::ambiguous_match, std::to_string(by_id.size()) + ' ' + what + "s start with " +
                                           in_quotes(name) + "; give more of the id"};
  }
  if (by_id.empty()) {
    throw no_such(what, session, name);
  }
  return std::move(by_id.begin()->second);
}

// Visits the asker's own steps that have not been taken back, until `visit` returns false. Returns
// the newest step of another client that it passed over.
std::optional<StepName> for_each_own_step(Transaction& store, const Asker& asker,
                                          const std::function<bool(Step&)>& visit) {
  std::optional<std::string> site = asker.site;
  std::optional<StepName> others;
  for_each_step(store, [&](Step& step) {
    if (!site && step.call.session == asker.session) {
      site = step.call.site();
    }
    if (step.is_outside()) {
      return step.call.site() != site || !step.changes[0].change->replaced;
    }
    if (step.call.session != asker.session || step.call.site() != site || step.undone ||
        !(step.takes_back() ? step.has_completed() : step.has_changed_something())) {
      return true;
    }
    // Past another client's step, only a step that is surely the asker's can be the one that it
    // means.
    if (asker.client && step.call.client != asker.client &&
        (others || (step.call.client && store.is_held(key_of_client(*step.call.client))))) {
      others = others || step.takes_back() ? others : step.name();
      return true;
    }
    return visit(step);
  });
  return others;
}

}  // namespace

bool Step::takes_back() const { return checkpoint::takes_back(call.operation); }

bool Step::has_changed_something() const {
  return std::ranges::any_of(changes, [](const Record& record) { return !record.change->quiet; });
}

bool Step::has_completed() const {
  return std::ranges::any_of(changes,
                             [](const Record& record) { return record.change->completes; });
}

bool Step::is_unsure() const {
  return std::ranges::any_of(
      changes, [](const Record& record) { return record.change->unsure && !record.change->quiet; });
}

std::string Step::id() const {
  return changes.empty() ? call.id : changes[0].change->from_id.value_or(call.id);
}

std::pair<ObjectId, ObjectId> Step::trees(Transaction& store) const {
  if (changes.empty()) {
    return {call.tree_id(), call.tree_id()};
  }
  ObjectId before = changes.back().tree_id();
  for (auto record = changes.rbegin(); record != changes.rend(); ++record) {
    const ObjectId from = ObjectId::parse(record->change->from_tree.value_or(""));
    if (before == record->tree_id()) {
      before = from;
      continue;
    }
    TreeEdits edits;
    for (const Difference& difference : diff_trees(store, from, record->tree_id())) {
      edits[difference.path] =
          difference.is_of_mode() ? Entry{difference.from.state} : difference.from;
    }
    before = edit_tree(store, before, edits, from);
  }
  return {before, changes.back().tree_id()};
}

// A call's changes, and whatever takes it back, come after it in the log, and so are met before it.
void for_each_step(Transaction& store, const std::function<bool(Step&)>& visit) {
  std::map<std::int64_t, std::vector<Record>> changes;
  std::set<std::int64_t> undone;
  std::set<std::int64_t> replaced;
  store.for_each_record([&](Record& record) {
    Step step;
    if (!record.change) {
      replaced.insert(record.replaces.value_or(0));
      if (replaced.erase(record.sequence) > 0) {
        return true;
      }
      if (auto own = changes.extract(record.sequence)) {
        step.changes.assign(own.mapped().rbegin(), own.mapped().rend());
      }
      step.call = std::move(record);
    } else if (record.change->steps.empty() && record.change->from_id) {
      step = {record, {record}};
      step.call.id = *record.change->from_id;
      step.call.tree = record.change->from_tree.value_or("");
    } else {
      for (const std::int64_t owner : record.change->steps) {
        changes[owner].push_back(record);
      }
      return true;
    }
    step.undone = undone.erase(step.call.sequence) > 0;
    for (const Record& change : step.changes) {
      if (!step.undone) {
        undone.insert(change.change->reverts.value_or(0));
        undone.insert(change.change->parts.begin(), change.change->parts.end());
      }
    }
    return visit(step);
  });
}

State find_checkpoint(Transaction& store, const std::string& session, const std::string& name) {
  std::optional<State> by_execution;
  std::optional<State> by_label;
  std::map<std::string, State> by_id;
  std::set<std::int64_t> replaced;
  store.for_each_record([&](Record& record) {
    replaced.insert(record.replaces.value_or(0));
    if (!record.change && record.session == session && !name.empty() &&
        replaced.erase(record.sequence) == 0) {
      if (record.execution_id == name) {
        by_execution = {
            record, record.sequence};  // the oldest stays: the state before any call with that id
      }
      if (!by_label && record.is_label() && record.summary == name) {
        by_label = {record, record.sequence};
      }
    }
    if (is_id_of(name, record.id)) {
      by_id.try_emplace(record.id, State{record, record.sequence});
    }
    if (record.change && is_id_of(name, record.change->from_id.value_or(""))) {
      record.id = *record.change->from_id;
      record.tree = record.change->from_tree.value_or("");
      by_id.try_emplace(record.id, State{record, record.sequence - 1});
    }
    return by_id.empty() || name.size() < 2 * ObjectId::size;
  });
  if (by_execution || by_label) {
    return by_execution ? *by_execution : *by_label;
  }
  return only_one_of(by_id, "checkpoint", session, name);
}

Step find_step(Transaction& store, const std::string& session, const std::string& name) {
  std::map<std::string, Step> by_id;
  bool has_idle_call = false;
  for_each_step(store, [&](Step& step) {
    const bool by_execution =
        !name.empty() && step.call.session == session && step.call.execution_id == name;
    if (!by_execution && !is_id_of(name, step.id())) {
      return true;
    }
    if (!step.has_changed_something()) {
      has_idle_call = true;
      return true;
    }
    if (by_execution) {
      by_id.clear();
    }
    by_id.try_emplace(step.id(), std::move(step));
    return !by_execution && name.size() < unique_prefix;
  });
  if (by_id.empty() && has_idle_call) {
    throw Error{Code::not_found,
                "the call " + in_quotes(name) + " changed nothing, so it is no step"};
  }
  return only_one_of(by_id, "step", session, name);
}

Step step_to_undo(Transaction& store, const Asker& asker) {
  std::optional<Step> found;
  const std::optional<StepName> others = for_each_own_step(store, asker, [&](Step& step) {
    if (!step.takes_back()) {
      found = std::move(step);
    }
    return !found;
  });
  if (found) {
    return std::move(*found);
  }
  std::string message = "there is nothing to undo in the session " + in_quotes(asker.session);
  if (others) {
    message += " but the steps of another client; to undo its latest, give the step " +
               others->id.substr(0, unique_prefix);
  } else if (const auto other = store.find_record([&](const Record& record) {
               return !record.change && record.session != asker.session;
             })) {
    message += ", though the session " + in_quotes(other->session) +
               " has a history of this workspace too";
  }
  throw Error{Code::not_found, message};
}

Step step_to_redo(Transaction& store, const Asker& asker) {
  std::optional<Step> found;
  for_each_own_step(store, asker, [&](Step& step) {
    if (step.call.operation == Redo::about.name) {
      return true;
    }
    if (step.takes_back() || step.call.operation == RestoreCheckpoint::about.name) {
      found = std::move(step);
    }
    return false;
  });
  if (!found) {
    throw Error{
        Code::not_found,
        "there is nothing to redo: nothing was undone, or the session has changed files since. An "
        "earlier undo is still listed, and can be undone by its id"};
  }
  return std::move(*found);
}

std::vector<StepName> steps_after(Transaction& store, const Step& step, std::size_t most) {
  std::vector<StepName> names;
  for_each_step(store, [&](const Step& later) {
    const bool is_later = later.call.sequence > step.call.sequence;
    if (is_later && !later.is_outside() && !later.undone && !later.takes_back() &&
        !is_marker(later.call.operation) && later.call.operation != CreateCheckpoint::about.name &&
        later.call.site() == step.call.site() && later.call.operation != wire::prompt_marker &&
        !step.parts.contains(later.call.sequence) &&
        (step.parts.empty() || later.has_changed_something())) {
      names.push_back(later.name());
    }
    return is_later && names.size() < most;
  });
  return names;
}

// Above any sequence number.
std::int64_t key_of_client(std::string_view client) {
  return (std::int64_t{1} << 56U) + std::stoll(stable_hash(client).substr(0, 12), nullptr, 16);
}

}  // namespace envhost::checkpoint
