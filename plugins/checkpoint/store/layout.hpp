// The store's folder: a bare git repository with a few files of envhost's beside git's.
#pragma once

#include "store/disk.hpp"
#include "store/object_id.hpp"

namespace envhost::checkpoint {

inline constexpr int format_version = 1;

// Makes the folder if needed, and opens the file that is locked. Refuses a folder that holds
// something else, and a store of a newer format.
Fd open_lock_file(const fs::path& store);

// Under the lock: makes what is missing, and refuses another workspace's store.
void complete_layout(const fs::path& store, const std::string& workspace);

// Each session has a branch, so that git keeps its commits. The log is what counts.
fs::path branch_of(const std::string& session);
void set_branch(const fs::path& store, const std::string& session, const ObjectId& commit);

}  // namespace envhost::checkpoint
