// The log read as steps: each call together with the changes that it made, and outside work.
#pragma once

#include "trees/tree_diff.hpp"

namespace envhost::checkpoint {

struct Step {
  Record call;                  // made up for outside work
  std::vector<Record> changes;  // oldest first
  bool undone = false;
  std::set<std::int64_t> parts{};  // of a whole turn, whose call is its prompt

  [[nodiscard]] bool is_outside() const { return call.operation == outside_work; }
  // Whether it is an undo or a redo.
  [[nodiscard]] bool takes_back() const;
  [[nodiscard]] bool has_changed_something() const;
  [[nodiscard]] bool has_completed() const;
  [[nodiscard]] bool is_unsure() const;
  // That of the state just before its first change, which no other step's starts from.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] StepName name() const { return {id(), call.operation, call.summary}; }
  // Two trees that differ by this step's changes alone.
  [[nodiscard]] std::pair<ObjectId, ObjectId> trees(Transaction& store) const;
};

// Goes from the newest to the oldest while `visit` returns true.
void for_each_step(Transaction& store, const std::function<bool(Step&)>& visit);

// A state that the log names.
struct State {
  Record record;       // with the state's id and tree
  std::int64_t since;  // later records have higher sequence numbers
};

// By execution id, by label, or by all or the start of its id. Throws not_found and
// ambiguous_match.
State find_checkpoint(Transaction& store, const std::string& session, const std::string& name);
// By execution id, or by all or the start of its id. Throws likewise.
Step find_step(Transaction& store, const std::string& session, const std::string& name);

// Who is asking for an undo or a redo.
struct Asker {
  std::string session;
  std::optional<std::string> client{};
  std::optional<std::string> site{};  // by default that of the session's latest call
};

// These two throw not_found, and say why there is no such step.
Step step_to_undo(Transaction& store, const Asker& asker);
Step step_to_redo(Transaction& store, const Asker& asker);
// The newest first.
std::vector<StepName> steps_after(Transaction& store, const Step& step, std::size_t most);

// A client's steps are its own for as long as it has a Hold with this key.
std::int64_t key_of_client(std::string_view client);

}  // namespace envhost::checkpoint
