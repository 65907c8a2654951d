#include <dirent.h>

#include <cstdio>
#include <envhost/timestamp.hpp>

#include "guest/files/directory.hpp"
#include "guest/files/distant_move.hpp"
#include "guest/files/page_cutter.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

constexpr Resolution the_link_itself{.follow_last_link = false};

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

FileEntry entry_for(int parent, const std::string& name, const struct stat& status,
                    const std::string& path, const Scope& scope) {
  return {.name = path.substr(path.rfind('/') + 1),
          .path = scope.workspace().shown(path),
          .type = type_of(status.st_mode),
          .size = status.st_size,
          .modified = timestamp(status.st_mtim),
          .target = S_ISLNK(status.st_mode) ? read_link(parent, name) : std::nullopt};
}

void check_not_top(const Location& location, const Scope& scope, const char* verb) {
  if (location.name == "." || location.path == scope.workspace().path()) {
    throw Error{Code::invalid_argument, std::string{"cannot "} + verb + " " +
                                            in_quotes(location.path) +
                                            " itself; name a file or folder inside it"};
  }
}

}  // namespace

ListFiles::Result answer(const ListFiles& request, Scope& scope) {
  constexpr std::size_t bytes_beside_names = 90;
  OpenFolder top = scope.workspace().find_directory(request.path);
  TreeWalker walker{std::move(top.fd)};
  PageCutter page{request, scope.output_limit()};
  ListFiles::Result result;
  for (std::optional<TreeWalker::Entry> entry; !page.has_more() && (entry = walker.next());) {
    const int parent = entry->parent->get();
    const bool is_hidden = entry->name.starts_with('.') && !request.include_hidden;
    const std::optional<struct stat> status =
        is_hidden ? std::nullopt : stat_at(parent, entry->name);
    if (!status) {
      continue;
    }
    if (page.takes(bytes_beside_names + entry->name.size() + entry->path.size())) {
      result.entries.push_back(
          entry_for(parent, entry->name, *status, join_path(top.path, entry->path), scope));
    }
    if (request.recursive && entry->type == DT_DIR) {
      scope.call.throw_if_cancelled();
      walker.enter(*entry);
    }
  }
  result.has_more = page.has_more();
  return result;
}

StatFile::Result answer(const StatFile& request, Scope& scope) {
  const Location location = scope.workspace().find(request.path, the_link_itself);
  const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
  if (!status) {
    throw system_failure("cannot look at " + in_quotes(request.path));
  }
  FileEntry entry = entry_for(location.parent.get(), location.name, *status, location.path, scope);
  std::array<char, 8> mode{};
  std::snprintf(mode.data(), mode.size(), "%04o", status->st_mode & ALLPERMS);
  entry.mode = mode.data();
  return entry;
}

DeleteFile::Result answer(const DeleteFile& request, Scope& scope) {
  const Location location = scope.workspace().find(request.path, the_link_itself);
  check_not_top(location, scope, "delete");
  remove_tree(location.parent.get(), location.name, request.path);
  return {scope.workspace().shown(location.path)};
}

MoveFile::Result answer(const MoveFile& request, Scope& scope) {
  const std::string attempt =
      "cannot move " + in_quotes(request.path) + " to " + in_quotes(request.destination);
  const Location from = scope.workspace().find(request.path, the_link_itself);
  check_not_top(from, scope, "move");
  if (!stat_at(from.parent.get(), from.name)) {
    throw system_failure(attempt);
  }
  const Location to = scope.workspace().find(request.destination,
                                             {.follow_last_link = false, .make_parents = true});
  const auto lock = lock_file_changes();
  if (!request.overwrite && stat_at(to.parent.get(), to.name)) {
    throw Error{Code::already_exists,
                attempt + ": that exists; give a new path, name included, or set overwrite"};
  }
  if (::renameat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str()) != 0) {
    if (errno == EXDEV) {
      move_across_file_systems(from, to, scope.call);
    } else if (errno == EINVAL) {
      throw Error{Code::invalid_argument, attempt + ": a folder cannot go inside itself"};
    } else {
      throw system_failure(attempt);
    }
  }
  return {scope.workspace().shown(to.path)};
}

MakeDirectory::Result answer(const MakeDirectory& request, Scope& scope) {
  const std::string attempt = "cannot make the folder " + in_quotes(request.path);
  Location location;
  try {
    location = scope.workspace().find(request.path, {.make_parents = request.parents});
  } catch (const Error& error) {
    if (error.code() != Code::not_found || request.parents) {
      throw;
    }
    throw Error{Code::not_found, attempt + ": the folder above it is missing; set parents"};
  }
  if (::mkdirat(location.parent.get(), location.name.c_str(), 0777) != 0) {
    if (errno != EEXIST) {
      throw system_failure(attempt);
    }
    const std::optional<struct stat> status = stat_at(location.parent.get(), location.name);
    if (!status || !S_ISDIR(status->st_mode)) {
      throw Error{Code::already_exists, attempt + ": a file has that name"};
    }
    if (!request.exist_ok) {
      throw Error{Code::already_exists, attempt + ": it exists; set existOk if that is fine"};
    }
  }
  return {scope.workspace().shown(location.path)};
}

ChangeDirectory::Result answer(const ChangeDirectory& request, Scope& scope) {
  const OpenFolder folder = scope.workspace().find_directory(request.path);
  scope.workspace().set_working_directory(folder.path);
  return {folder.path};
}

}  // namespace envhost::guest
