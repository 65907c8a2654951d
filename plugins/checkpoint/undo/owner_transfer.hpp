// Gives paths other owners and attributes in place, so that their contents and times stay.
#pragma once

#include "history/remote_workspace.hpp"
#include "trees/ownership.hpp"

namespace envhost::checkpoint {

// `side` is the ownership that each path is to have. Returns the first failure.
inline std::optional<Error> transfer_owners(const RemoteWorkspace& workspace,
                                            const OwnerChanges& changes,
                                            Ownership OwnerChange::* side) {
  if (changes.empty()) {
    return {};
  }
  std::string records;
  for (const auto& [path, change] : changes) {
    const Ownership& owner = change.*side;
    NodeState state = change.state;
    state.metadata = PathMetadata::shared({owner.uid, owner.gid, /*names=*/0, owner.attributes});
    encode({path, state, Payload::unchanged, "", /*size=*/1}, records);
  }
  BytesSource source{records};
  const ApplyToWorkspace::Result outcome = workspace.call(ApplyToWorkspace{}, &source);
  if (outcome.failures == 0) {
    return {};
  }
  return Error{code_named(outcome.first_code), outcome.first_failure};
}

}  // namespace envhost::checkpoint
