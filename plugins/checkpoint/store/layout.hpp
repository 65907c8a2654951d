// The store's folder: a bare git repository with a few files of envhost's beside git's.
#pragma once

#include "store/contents.hpp"

namespace envhost::checkpoint {

inline constexpr int format_version = 2;
inline constexpr const char* format_file = "envhost-format";
inline constexpr const char* lock_file = "envhost-lock";

// Makes the folder if needed, and opens the file that is locked. Refuses a folder that holds
// something else, and a store of a newer format.
Fd open_lock_file(const StoreOptions& options);

// Under the lock: makes what is missing, migrates an older format, and refuses another workspace's
// store.
void complete_layout(const StoreOptions& options, Contents& contents);

// Under the lock: makes the folder that is now at the workspace's path the store's own.
void note_folder(const fs::path& store, const std::string& workspace);

// A file that only takes up room, to be given up when the disk is full. A step can then still be
// recorded, so that the command that frees the disk can run.
void keep_reserve(const fs::path& store, bool takes_last_bytes = false);
void release_reserve(const fs::path& store);

// What this user may still write on the store's disk.
std::int64_t free_space_at(const fs::path& store);

}  // namespace envhost::checkpoint
