// A state of the workspace as a git commit.
#pragma once

#include <envhost/operations/checkpoints.hpp>

#include "store/object_writer.hpp"

namespace envhost::checkpoint {

inline constexpr std::size_t most_not_captured = 100;

struct Commit {
  ObjectId tree;
  std::optional<ObjectId> parent;
  std::vector<NotCaptured> not_captured;
};

ObjectId write_commit(ObjectWriter& writer, Commit commit, const CheckpointMoment& moment);
// Throws DamagedStore.
Commit read_commit(ObjectDatabase& objects, const ObjectId& id);

}  // namespace envhost::checkpoint
