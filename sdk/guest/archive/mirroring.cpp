#include "guest/archive/mirroring.hpp"

#include <dirent.h>

#include <cstdio>
#include <envhost/random_id.hpp>

#include "guest/files/directory.hpp"
#include "guest/files/regular_file.hpp"

namespace envhost::guest {
namespace {

constexpr std::int64_t per_second = 1'000'000;

bool has_same_file(const Location& location, const struct stat& status, int staged) {
  struct stat other{};
  if (!S_ISREG(status.st_mode) || ::fstat(staged, &other) != 0 || other.st_size != status.st_size ||
      (other.st_mode & ACCESSPERMS) != (status.st_mode & ACCESSPERMS)) {
    return false;
  }
  const RegularFile file =
      open_regular(location.parent.get(), location.name, O_RDONLY, location.path);
  std::array<std::array<char, 32768>, 2> buffers;
  for (off_t at = 0; at < status.st_size;) {
    const ssize_t count = ::pread(file.fd.get(), buffers[0].data(), buffers[0].size(), at);
    if (count <= 0 || ::pread(staged, buffers[1].data(), count, at) != count ||
        !std::equal(buffers[0].begin(), buffers[0].begin() + count, buffers[1].begin())) {
      return false;
    }
    at += count;
  }
  return true;
}

}  // namespace

Mirroring::Mirroring(const Fd& top, const std::string& top_path, std::int64_t since_microseconds)
    : since_microseconds_{since_microseconds} {
  TreeWalker walker{open_directory(top.get(), ".")};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    const std::optional<struct stat> status = stat_at(entry->parent->get(), entry->name);
    // Sockets and the like were never copied, so the archive says nothing about them.
    if (status && (entry->type == DT_REG || entry->type == DT_LNK || entry->type == DT_DIR)) {
      const bool is_new =
          (status->st_ctim.tv_sec * per_second) + (status->st_ctim.tv_nsec / 1000) >=
          since_microseconds_;
      (is_new ? changed_here_ : untouched_).insert(join_path(top_path, entry->path));
    }
    if (entry->type == DT_DIR) {
      walker.enter(*entry);
    }
  }
}

bool Mirroring::holds_changes(const std::string& path) const {
  const auto inside = changed_here_.lower_bound(path + '/');
  return changed_here_.contains(path) ||
         (inside != changed_here_.end() && inside->starts_with(path + '/'));
}

std::optional<std::string> Mirroring::name_for(const Location& location, std::int64_t entry_seconds,
                                               int staged, const char* link_target) {
  untouched_.erase(location.path);
  const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
  if (!status) {
    return location.name;
  }
  if (link_target != nullptr ? read_link(location.parent.get(), location.name) == link_target
                             : has_same_file(location, *status, staged)) {
    return {};
  }
  if (!holds_changes(location.path)) {
    if (S_ISDIR(status->st_mode)) {
      remove_tree(location.parent.get(), location.name, location.path);
    }
    return location.name;
  }
  if (entry_seconds < since_microseconds_ / per_second && !S_ISDIR(status->st_mode)) {
    return {};  // only this side has changed it
  }
  ++conflicts_;
  return location.name + ".theirs-" + random_id(6);
}

void Mirroring::make_way_for_folder(const Location& location) {
  untouched_.erase(location.path);
  const int parent = location.parent.get();
  if (const std::optional<struct stat> status = stat_at(parent, location.name);
      status && !S_ISDIR(status->st_mode)) {
    const std::string aside = location.name + ".ours-" + random_id(6);
    const bool keep = holds_changes(location.path);
    conflicts_ += keep ? 1 : 0;
    if ((keep ? ::renameat(parent, location.name.c_str(), parent, aside.c_str())
              : ::unlinkat(parent, location.name.c_str(), 0)) != 0) {
      throw system_failure("cannot replace " + in_quotes(location.path));
    }
  }
}

void Mirroring::delete_the_rest(const Fd& top, const std::string& top_path) {
  // The deepest first. A folder that still holds something stays.
  for (auto path = untouched_.rbegin(); path != untouched_.rend(); ++path) {
    try {
      const Location location =
          resolve_beneath(top.duplicate(), top_path, *path, {.follow_last_link = false}, *path);
      // The same path through a link that has replaced a folder is another file.
      if (location.path == *path &&
          ::unlinkat(location.parent.get(), location.name.c_str(), 0) != 0) {
        ::unlinkat(location.parent.get(), location.name.c_str(), AT_REMOVEDIR);
      }
    } catch (const Error&) {
      // It went with a folder above it.
    }
  }
}

}  // namespace envhost::guest
