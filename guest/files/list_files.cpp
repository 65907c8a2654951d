#include <dirent.h>

#include <cstdio>

#include "guest/files/attributes.hpp"
#include "guest/files/page_cutter.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/operations.hpp"
#include "text/timestamp.hpp"

namespace envhost::guest {
namespace {

EntryType type_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFREG:
      return EntryType::file;
    case S_IFDIR:
      return EntryType::directory;
    case S_IFLNK:
      return EntryType::symlink;
    default:
      return EntryType::other;
  }
}

std::string in_octal(mode_t mode) {
  std::array<char, 8> digits{};
  std::snprintf(digits.data(), digits.size(), "%04o", mode & ALLPERMS);
  return digits.data();
}

std::optional<EntryType> type_behind_link(const std::string& path, const Scope& scope) {
  try {
    const Location target = scope.workspace().find(path);
    const std::optional<struct stat> status = stat_at(target.parent.get(), target.name);
    return status ? std::optional{type_of(status->st_mode)} : std::nullopt;
  } catch (const Error&) {
    return {};  // it dangles, loops or leads out of bounds
  }
}

// With details if there are names for its owners.
FileEntry entry_for(int parent, const std::string& name, const struct stat& status,
                    const std::string& path, const std::optional<OwnerNames>& owners,
                    const Scope& scope) {
  FileEntry entry{.name = path.substr(path.rfind('/') + 1),
                  .path = scope.workspace().shown(path),
                  .type = type_of(status.st_mode),
                  .size = status.st_size,
                  .modified = timestamp(status.st_mtim),
                  .target = S_ISLNK(status.st_mode) ? read_link(parent, name) : std::nullopt};
  if (owners) {
    entry.mode = in_octal(status.st_mode);
    entry.owner = owners->user(status.st_uid);
    entry.group = owners->group(status.st_gid);
    entry.target_type = entry.target ? type_behind_link(path, scope) : std::nullopt;
    entry.attributes = read_attributes(parent, name);
  }
  return entry;
}

std::optional<OwnerNames> owners_if(bool details) {
  return details ? std::optional{OwnerNames{}} : std::nullopt;
}

std::size_t bytes_of_details(const FileEntry& entry) {
  std::size_t bytes = 70;
  for (const auto& [name, value] : entry.attributes.value_or(StringMap{})) {
    bytes += name.size() + value.size() + 6;
  }
  return bytes;
}

}  // namespace

ListFiles::Result answer(const ListFiles& request, Scope& scope) {
  constexpr std::size_t bytes_beside_names = 90;
  OpenFolder top = scope.workspace().find_directory(request.path);
  TreeWalker walker{std::move(top.fd)};
  PageCutter page{request, scope.output_limit()};
  const std::optional<OwnerNames> owners = owners_if(request.details);
  ListFiles::Result result;
  for (std::optional<TreeWalker::Entry> entry; !page.has_more() && (entry = walker.next());) {
    const int parent = entry->parent->get();
    const bool is_hidden = (entry->name.starts_with('.') && !request.include_hidden) ||
                           scope.workspace().hides(top.path, *entry);
    const std::optional<struct stat> status =
        is_hidden ? std::nullopt : stat_at(parent, entry->name);
    if (!status) {
      continue;
    }
    const auto describe = [&] {
      return entry_for(parent, entry->name, *status, join_path(top.path, entry->path), owners,
                       scope);
    };
    // The size of details is known only once they are read.
    std::optional<FileEntry> detailed = owners ? std::optional{describe()} : std::nullopt;
    if (page.takes(bytes_beside_names + entry->name.size() + entry->path.size() +
                   (detailed ? bytes_of_details(*detailed) : 0))) {
      result.entries.push_back(detailed ? std::move(*detailed) : describe());
    }
    if (request.recursive && entry->type == DT_DIR &&
        (!request.depth || std::cmp_less(entry->depth + 1, *request.depth))) {
      scope.call.throw_if_cancelled();
      walker.enter(*entry);
    }
  }
  result.has_more = page.has_more();
  return result;
}

StatFile::Result answer(const StatFile& request, Scope& scope) {
  // As for lstat, "link/" is the folder that the link leads to.
  const Location location =
      scope.workspace().find(request.path, {.follow_last_link = names_a_folder(request.path)});
  const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
  if (!status) {
    throw system_failure("cannot look at " + in_quotes(request.path));
  }
  FileEntry entry = entry_for(location.parent.get(), location.name, *status, location.path,
                              owners_if(request.details), scope);
  entry.mode = in_octal(status->st_mode);
  return entry;
}

}  // namespace envhost::guest
