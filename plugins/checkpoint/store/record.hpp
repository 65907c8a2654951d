// One line of the history: a call as it began, or a change to the files.
#pragma once

#include <envhost/operations/checkpoints.hpp>

#include "store/object_id.hpp"

namespace envhost::checkpoint {

// The operation of the call record that follows the filling of a new sandbox. Format 1 had the
// markers open, close and look as well.
inline constexpr std::string_view restored_marker = "restored";

inline bool is_marker(std::string_view operation) {
  return operation == restored_marker || operation == "open" || operation == "close" ||
         operation == "look";
}

inline bool takes_back(std::string_view operation) {
  return operation == Undo::about.name || operation == Redo::about.name;
}

// What a change record adds. The record's own id and tree are those of the state after the change.
struct Change {
  std::optional<std::string> from_id;  // the first state of a set of files has none
  std::optional<std::string> from_tree;
  std::vector<std::int64_t> steps;  // the calls that may have made it; none for outside work
  bool unsure = false;              // it may hold others' work too
  bool contested = false;           // it is unsure only which of `steps` made it
  bool quiet = false;               // only caches and the like changed
  bool replaced = false;            // the workspace is another folder than before
  bool completes = false;           // it ends an undo, redo or restore that succeeded
  bool reowns = false;              // it gave paths other owners or attributes
  std::optional<std::int64_t> reverts;
  std::vector<std::int64_t> parts;  // the steps of a turn that it reverts
  std::vector<std::string> lost;    // beyond what the trees show

  void fields(auto& field) {
    field.optional("fromId", from_id);
    field.optional("fromTree", from_tree);
    field.optional("steps", steps);
    field.optional("unsure", unsure);
    field.optional("quiet", quiet);
    field.optional("replaced", replaced);
    field.optional("completes", completes);
    field.optional("reverts", reverts);
    field.optional("lost", lost);
    field.optional("contested", contested);
    field.optional("parts", parts);
    field.optional("reowns", reowns);
  }
};

struct Record : CheckpointMoment {
  std::int64_t sequence = 0;
  std::string session;
  std::string tree;
  std::string time;
  bool concurrent = false;
  std::optional<std::string> place;  // of the files, if not the host's folder
  std::optional<std::string> sandbox;
  std::optional<std::string> folder;
  std::optional<std::string> client;
  std::optional<std::int64_t> replaces;  // the record of a first try at this call, which never ran
  std::optional<Change> change;

  [[nodiscard]] ObjectId commit_id() const { return ObjectId::parse(id); }
  [[nodiscard]] ObjectId tree_id() const { return ObjectId::parse(tree); }
  [[nodiscard]] bool is_label() const {
    return operation == CreateCheckpoint::about.name && !summary.empty();
  }

  // Names one set of files. Sessions share a folder, but each has its own sandboxes.
  [[nodiscard]] std::string site() const {
    return place.value_or("") + (sandbox ? '\n' + session : "");
  }

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("session", session);
    field.required("tree", tree);
    field.required("time", time);
    CheckpointMoment::fields(field);
    field.optional("concurrent", concurrent);
    field.optional("place", place);
    field.optional("sandbox", sandbox);
    field.optional("folder", folder);
    field.optional("client", client);
    field.optional("replaces", replaces);
    field.optional("change", change);
  }
};

}  // namespace envhost::checkpoint
