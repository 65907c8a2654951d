#include "guest/files/tree_walker.hpp"

namespace envhost::guest {

void check_folder_depth(std::size_t depth, const std::string& path) {
  if (depth > max_folder_depth) {
    throw Error{Code::too_large, in_quotes(path) + " lies more than " +
                                     std::to_string(max_folder_depth) + " folders deep"};
  }
}

std::optional<TreeWalker::Entry> TreeWalker::next() {
  while (!levels_.empty() && levels_.back().rest.empty()) {
    levels_.pop_back();
  }
  if (levels_.empty()) {
    return {};
  }
  Level& level = levels_.back();
  std::string path = join_path(level.path, level.rest.back().name);
  Entry entry{std::move(level.rest.back()), level.folder, std::move(path), levels_.size() - 1};
  level.rest.pop_back();
  return entry;
}

const Fd* TreeWalker::enter(const Entry& folder) {
  check_folder_depth(folder.depth, folder.path);
  Fd opened = open_directory(folder.parent->get(), folder.name);
  if (!opened) {
    return nullptr;
  }
  push(std::move(opened), folder.path);
  return levels_.back().folder.get();
}

void TreeWalker::push(Fd folder, std::string path) {
  std::vector<DirectoryEntry> entries = read_directory(folder.get());
  std::ranges::sort(entries, std::greater{}, &DirectoryEntry::name);
  levels_.push_back(
      {std::make_shared<const Fd>(std::move(folder)), std::move(path), std::move(entries)});
}

}  // namespace envhost::guest
