// Gives paths other owners and attributes in place, so that their contents and times stay.
#pragma once

#include "history/remote_workspace.hpp"
#include "trees/ownership.hpp"

namespace envhost::checkpoint {

// `side` is the ownership that each path is to have. Returns the first failure that counts.
inline std::optional<Error> transfer_owners(const RemoteWorkspace& workspace,
                                            const OwnerChanges& changes,
                                            Ownership OwnerChange::* side) {
  for (const bool is_optional : {true, false}) {
    std::string records;
    for (const auto& [path, change] : changes) {
      if (change.is_optional == is_optional) {
        const Ownership& owner = change.*side;
        NodeState state = change.state;
        state.metadata =
            PathMetadata::shared({owner.uid, owner.gid, /*names=*/0, owner.attributes});
        encode({path, state, Payload::unchanged, "", /*size=*/1}, records);
      }
    }
    if (records.empty()) {
      continue;
    }
    BytesSource source{records};
    if (const auto outcome = workspace.call(ApplyToWorkspace{}, &source);
        outcome.failures > 0 && !is_optional) {
      return Error{code_named(outcome.first_code), outcome.first_failure};
    }
  }
  return {};
}

}  // namespace envhost::checkpoint
