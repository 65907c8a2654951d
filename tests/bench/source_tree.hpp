// The trees of files that benchmarks work on. Each is made once, and kept in the build folder.
#pragma once

#include <filesystem>
#include <string>

namespace envhost::bench {

// The system's headers, repeated as needed. With `short_files`, only the start of each.
std::filesystem::path source_tree(std::size_t files, bool short_files = false);

// A file of 72 KB that lies five folders down in every tree.
std::filesystem::path changing_file(const std::filesystem::path& tree);
// Gives it a content that it never had.
void change_one_file(const std::filesystem::path& tree);

// Reads every file, so that the first contestant does not pay for the disk.
void warm_cache(const std::filesystem::path& tree);

std::string content_of(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, const std::string& content);

}  // namespace envhost::bench
