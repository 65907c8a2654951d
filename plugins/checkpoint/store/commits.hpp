// States as git commits, and the refs by which git finds them. The log is what counts: refs only
// let stock git read the store, and keep `git gc` from deleting anything.
#pragma once

#include "store/contents.hpp"
#include "store/log.hpp"

namespace envhost::checkpoint {

ObjectId write_commit(Contents& contents, const Record& record,
                      const std::optional<ObjectId>& parent, std::vector<NotCaptured> not_captured);

struct Commit {
  std::optional<ObjectId> parent;
  std::vector<NotCaptured> not_captured;
};

Commit read_commit(Contents& contents, const ObjectId& id);

// Each session has a branch.
fs::path branch_of(const std::string& session);
void set_ref(const fs::path& store, const fs::path& ref, const ObjectId& commit);

// Makes git reach the log's commits and no others.
void reset_refs(const fs::path& store, Contents& contents, Log& log);

}  // namespace envhost::checkpoint
