#include "host/agents/private_folder.hpp"

#include <sys/stat.h>

#include "lib/trees/trees.hpp"
#include "text/random_id.hpp"

namespace envhost::host::agents {

namespace fs = std::filesystem;

PrivateFolder::PrivateFolder(fs::path path) : path_{std::move(path)} {
  fs::create_directories(path_);
  fs::permissions(path_, fs::perms::owner_all);
}

Fd PrivateFolder::enter(const fs::path& folder, bool makes) const {
  constexpr int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd here{::open(path_.c_str(), flags)};
  for (const fs::path& name : folder) {
    Fd next{::openat(here.get(), name.c_str(), flags)};
    if (!next && makes) {
      remove_tree({here.get(), name, path_ / folder});
      ::mkdirat(here.get(), name.c_str(), S_IRWXU);
      next = Fd::checked(::openat(here.get(), name.c_str(), flags),
                         "cannot make " + in_quotes((path_ / folder).native()));
    }
    here = std::move(next);
  }
  return here;
}

Fd PrivateFolder::open(const fs::path& file, int flags) const {
  Fd fd{::openat(enter(file.parent_path(), false).get(), file.filename().c_str(),
                 flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  struct stat status{};
  return ::fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(fd) : Fd{};
}

std::string PrivateFolder::read(const fs::path& file, std::size_t most) const {
  const Fd fd = open(file);
  std::string bytes = fd ? read_all(fd.get(), most) : "";
  return bytes.size() <= most ? bytes : "";
}

Fd PrivateFolder::create(const fs::path& file) const {
  remove(file);
  return Fd::checked(::openat(enter(file.parent_path(), true).get(), file.filename().c_str(),
                              O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                     "cannot write " + in_quotes((path_ / file).native()));
}

// The agent may be reading the file.
void PrivateFolder::write(const fs::path& file, std::string_view bytes) const {
  const fs::path draft = file.parent_path() / random_id();
  write_all(create(draft).get(), bytes);
  if (!open(file)) {
    remove(file);
  }
  const Fd parent = enter(file.parent_path(), true);
  if (::renameat(parent.get(), draft.filename().c_str(), parent.get(), file.filename().c_str()) !=
      0) {
    throw system_failure("cannot write " + in_quotes((path_ / file).native()));
  }
}

void PrivateFolder::link(const fs::path& name, const fs::path& target) const {
  remove(name);
  if (::symlinkat(target.c_str(), enter(name.parent_path(), true).get(), name.filename().c_str()) !=
      0) {
    throw system_failure("cannot make " + in_quotes((path_ / name).native()));
  }
}

void PrivateFolder::remove(const fs::path& name) const {
  if (const Fd parent = enter(name.parent_path(), false)) {
    remove_tree({parent.get(), name.filename(), path_ / name});
  }
}

}  // namespace envhost::host::agents
