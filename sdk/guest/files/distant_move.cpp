#include "guest/files/distant_move.hpp"

#include <cstdio>

#include "guest/files/directory.hpp"
#include "guest/files/staged_file.hpp"

namespace envhost::guest {
namespace {

struct Place {
  int parent;
  std::string name;
};

void copy_tree(const Place& from, const Place& to, const std::string& shown, const Call& call,
               std::size_t depth) {
  const auto check = [&](bool worked) {
    if (!worked) {
      throw system_failure("cannot move " + in_quotes(shown));
    }
  };
  call.throw_if_cancelled();
  struct stat status{};
  check(::fstatat(from.parent, from.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0);
  if (S_ISLNK(status.st_mode)) {
    const std::string target = read_link(from.parent, from.name).value_or("");
    check(::symlinkat(target.c_str(), to.parent, to.name.c_str()) == 0);
  } else if (S_ISDIR(status.st_mode)) {
    errno = ENAMETOOLONG;
    check(depth < max_folder_depth && ::mkdirat(to.parent, to.name.c_str(), S_IRWXU) == 0);
    const Fd source = open_directory(from.parent, from.name);
    const Fd copy = open_directory(to.parent, to.name);
    check(source && copy);
    for (const DirectoryEntry& entry : read_directory(source.get())) {
      copy_tree({source.get(), entry.name}, {copy.get(), entry.name}, join_path(shown, entry.name),
                call, depth + 1);
    }
    ::fchmod(copy.get(), status.st_mode & ALLPERMS);
  } else {
    const RegularFile source = open_regular(from.parent, from.name, O_RDONLY, shown);
    StagedFile copy{to.parent, to.name, shown, 0600};
    std::array<char, 65536> buffer;
    while (const std::size_t count = read_some(source.fd.get(), buffer)) {
      copy.write({buffer.data(), count});
    }
    ::fchmod(copy.fd(), status.st_mode & ALLPERMS);
    copy.take_free_name();
  }
  const std::array times{status.st_atim, status.st_mtim};
  ::utimensat(to.parent, to.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace

void move_across_file_systems(const Location& from, const Location& to, const Call& call) {
  const Place staging{to.parent.get(), temporary_name()};
  try {
    copy_tree({from.parent.get(), from.name}, staging, from.path, call, 0);
    if (::renameat(staging.parent, staging.name.c_str(), staging.parent, to.name.c_str()) != 0) {
      throw system_failure("cannot move " + in_quotes(from.path));
    }
  } catch (const Error&) {
    if (stat_at(staging.parent, staging.name)) {
      remove_tree(staging.parent, staging.name, to.path);
    }
    throw;
  }
  remove_tree(from.parent.get(), from.name, from.path);
}

}  // namespace envhost::guest
