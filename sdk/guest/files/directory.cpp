#include "guest/files/directory.hpp"

#include <dirent.h>

#include <climits>

namespace envhost::guest {
namespace {

void check_depth(std::size_t depth, const std::string& path) {
  if (depth > max_folder_depth) {
    throw Error{Code::too_large, in_quotes(path) + " lies more than " +
                                     std::to_string(max_folder_depth) + " folders deep"};
  }
}

void remove_at(int parent, const std::string& name, const std::string& shown, std::size_t depth) {
  if (::unlinkat(parent, name.c_str(), 0) == 0) {
    return;
  }
  if (errno == EISDIR) {
    check_depth(depth, shown);
    if (const Fd folder = open_directory(parent, name)) {
      // Read-only folders, as in Go's module cache, are still their owner's to delete.
      if (::faccessat(folder.get(), ".", W_OK, AT_EACCESS) != 0) {
        ::fchmod(folder.get(), S_IRWXU);
      }
      for (const DirectoryEntry& entry : read_directory(folder.get())) {
        remove_at(folder.get(), entry.name, join_path(shown, entry.name), depth + 1);
      }
    }
    if (::unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) {
      return;
    }
  }
  if (errno != ENOENT || depth == 0) {
    throw system_failure("cannot delete " + in_quotes(shown));
  }
}

}  // namespace

std::vector<DirectoryEntry> read_directory(int folder) {
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  for (ssize_t size = 0; (size = ::getdents64(folder, buffer.data(), buffer.size())) != 0;) {
    if (size < 0 && (errno == ENOENT || errno == ESRCH)) {
      break;  // it was deleted meanwhile
    }
    if (size < 0) {
      throw system_failure("cannot list a folder");
    }
    for (ssize_t at = 0; at < size;) {
      const auto* raw = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += raw->d_reclen;
      DirectoryEntry entry{raw->d_name, raw->d_type};
      if (entry.type == DT_UNKNOWN) {
        const std::optional<struct stat> status = stat_at(folder, entry.name);
        entry.type = status ? IFTODT(status->st_mode) : unsigned{DT_UNKNOWN};
      }
      if (entry.name != "." && entry.name != "..") {
        entries.push_back(std::move(entry));
      }
    }
  }
  return entries;
}

Fd open_directory(int parent, const std::string& name) {
  return Fd{::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
}

std::optional<struct stat> stat_at(int parent, const std::string& name) {
  struct stat status{};
  if (::fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return {};
  }
  return status;
}

std::optional<std::string> read_link(int parent, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(parent, name.c_str(), target.data(), target.size());
  if (size < 0) {
    return {};
  }
  return std::string{target.data(), static_cast<std::size_t>(size)};
}

void remove_tree(int parent, const std::string& name, const std::string& shown) {
  remove_at(parent, name, shown, 0);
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
  check_depth(folder.depth, folder.path);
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
