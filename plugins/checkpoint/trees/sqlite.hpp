// SQLite databases among the captured files (sqlite.org/fileformat.html).
#pragma once

#include "trees/tree_format.hpp"

namespace envhost::checkpoint {

// The paths of the database that a path may belong to: its own, its write-ahead log's, its
// rollback journal's and its shared memory's.
std::array<std::string, 4> database_files(const std::string& path);

bool is_named_like_a_database(std::string_view path);

// Whether the database `name` has the same pages in both folders. The last program to close a
// database moves the write-ahead log into it, which changes both files and no row.
bool hold_the_same_pages(Transaction& store, const std::string& name, const Listing& one,
                         const Listing& other);

}  // namespace envhost::checkpoint
