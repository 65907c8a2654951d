#include <dirent.h>

#include <cstdio>
#include <filesystem>

#include "guest/files/attributes.hpp"
#include "guest/files/paginator.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/guest_state.hpp"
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
    return {};  // the link dangles, loops or leads out of bounds
  }
}

// The entry gets its details only if `owners` is given.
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

// Finds what is to be deleted or moved away. As with rm and mv, a path that ends in . or .. is more
// likely a slip than a wish to lose that whole folder.
Location find_removable(const std::string& path, const Scope& scope, const std::string& verb) {
  Location location = scope.workspace().find(path, {.follow_last_link = false});
  const std::string bare = '/' + path.substr(0, path.find_last_not_of('/') + 1);
  if (location.name == "." || location.path == scope.workspace().path() || bare.ends_with("/.") ||
      bare.ends_with("/..")) {
    throw Error{Code::invalid_argument,
                "cannot " + verb + ' ' + in_quotes(path) +
                    ": name a file or folder inside the workspace, with no . or .. at the end"};
  }
  scope.workspace().check_contents(location, location.path, in_quotes(path) + " holds what is");
  return location;
}

// The original is deleted only once its whole copy is in place.
void move_across_file_systems(const Location& from, const Location& to, const Call& call) {
  const std::string attempt = "cannot move " + in_quotes(from.path);
  const TreeEntry original{from.parent.get(), from.name, from.path};
  const TreeEntry staging{to.parent.get(), temporary_name(), to.path};
  // Two mounts of one file system also count as different ones, and may show the same entry.
  const auto source = stat_at(from.parent.get(), ".");
  const auto destination = stat_at(to.parent.get(), ".");
  if (source && destination && identity_of(*source) == identity_of(*destination)) {
    if (::renameat(from.parent.get(), from.name.c_str(), from.parent.get(), to.name.c_str()) != 0) {
      throw system_failure(attempt);
    }
    return;
  }
  if (::mkdirat(staging.parent, staging.name.c_str(), S_IRWXU) != 0) {
    throw system_failure(attempt);
  }
  try {
    const Fd folder = Fd::checked(open_directory(staging.parent, staging.name).release(), attempt);
    copy_for_move(original, folder.get(), call.cancel_fd);
    // A folder must be writable to get another parent, since that changes its "..".
    const Fd copy = open_directory(folder.get(), from.name);
    const auto status = copy ? stat_at(folder.get(), from.name) : std::nullopt;
    const bool is_read_only = status && (status->st_mode & S_IWUSR) == 0;
    if (is_read_only) {
      ::fchmod(copy.get(), S_IRWXU);
    }
    if (::renameat(folder.get(), from.name.c_str(), to.parent.get(), to.name.c_str()) != 0) {
      throw system_failure(attempt);
    }
    if (is_read_only) {
      ::fchmod(copy.get(), status->st_mode & ALLPERMS);
    }
  } catch (...) {
    remove_tree(staging);
    throw;
  }
  remove_tree(staging);
  try {
    remove_tree(original);
  } catch (const Error& error) {
    throw Error{error.code(), in_quotes(to.path) + " is complete, so keep it, but a part of the " +
                                  "original is left: " + error.what()};
  }
}

}  // namespace

ListFiles::Result answer(const ListFiles& request, Scope& scope) {
  constexpr std::size_t bytes_beside_names = 90;
  OpenFolder top = scope.workspace().find_directory(request.path);
  TreeWalker walker{std::move(top.fd)};
  Paginator page{request, scope.output_limit()};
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

DeleteFile::Result answer(const DeleteFile& request, Scope& scope) {
  const Location location = find_removable(request.path, scope, "delete");
  if (!stat_at(location.parent.get(), location.name)) {
    throw system_failure("cannot delete " + in_quotes(request.path));
  }
  remove_tree({location.parent.get(), location.name, request.path});
  return {scope.workspace().shown(location.path)};
}

MoveFile::Result answer(const MoveFile& request, Scope& scope) {
  const std::string attempt =
      "cannot move " + in_quotes(request.path) + " to " + in_quotes(request.destination);
  const Location from = find_removable(request.path, scope, "move");
  const std::optional<struct stat> moved = stat_at(from.parent.get(), from.name);
  if (!moved) {
    throw system_failure(attempt);
  }
  if (names_a_folder(request.destination) && !S_ISDIR(moved->st_mode)) {
    throw Error{Code::is_directory, attempt + ": that names a folder; add the file's name"};
  }
  // This is checked before any parent folder is made for the destination.
  const auto destination =
      std::filesystem::path{scope.workspace().working_directory()} / request.destination;
  if (destination.lexically_normal().native().starts_with(from.path + '/')) {
    throw Error{Code::invalid_argument, attempt + ": it cannot go inside itself"};
  }
  const auto check_destination = [&](const std::string& path) {
    scope.workspace().check_contents(from, path,
                                     in_quotes(request.destination) + " would hold what is");
  };
  const Location to = scope.workspace().find(
      request.destination, {.follow_last_link = false,
                            .make_parents = true,
                            .becomes_folder = S_ISDIR(moved->st_mode) || S_ISLNK(moved->st_mode),
                            .before_making = check_destination});
  check_destination(to.path);
  scope.workspace().check_contents(to, to.path, in_quotes(request.destination) + " holds what is");
  const ChangeLock lock{{to.parent.get()}};
  const std::optional<struct stat> replaced = stat_at(to.parent.get(), to.name);
  if (replaced && !request.overwrite) {
    throw Error{Code::already_exists,
                attempt + ": that exists; give a new path, name included, or set overwrite"};
  }
  if (struct stat target{}; replaced && S_ISLNK(moved->st_mode) &&
                            ::fstatat(from.parent.get(), from.name.c_str(), &target, 0) == 0 &&
                            identity_of(target) == identity_of(*replaced)) {
    throw Error{Code::invalid_argument,
                attempt + ": the link would replace the file that it leads to; delete the link"};
  }
  ReadSets& read_sets = scope.session.state.read_sets;
  if (const auto old =
          read_sets.find(scope.context, to.path) ? open_if_readable(to) : std::nullopt) {
    read_sets.check_is_fresh(scope.context, to.path, *old, request.destination);
  }
  // What the client knows of a file goes with it. If the move fails, the destination is stale.
  if (std::optional<SeenFile> seen = read_sets.find(scope.context, from.path)) {
    read_sets.note(scope.context, to.path, std::move(*seen));
  }
  if (::renameat(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str()) != 0) {
    if (errno != EXDEV) {
      throw system_failure(attempt);
    }
    move_across_file_systems(from, to, scope.call);
    return {scope.workspace().shown(to.path)};
  }
  // Between two hard links to one file, rename does nothing.
  if (replaced && identity_of(*replaced) == identity_of(*moved) && !S_ISDIR(moved->st_mode) &&
      moved->st_nlink > 1 && ::strcasecmp(from.path.c_str(), to.path.c_str()) != 0) {
    remove_tree({from.parent.get(), from.name, request.path});
  }
  return {scope.workspace().shown(to.path)};
}

MakeDirectory::Result answer(const MakeDirectory& request, Scope& scope) {
  const std::string attempt = "cannot make the folder " + in_quotes(request.path);
  Location location;
  try {
    location = scope.workspace().find(request.path,
                                      {.make_parents = request.parents, .becomes_folder = true});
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
