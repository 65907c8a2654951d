#include "store/layout.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <envhost/stable_hash.hpp>

#include "store/commits.hpp"
#include "store/log.hpp"
#include "store/migration.hpp"
#include "wire/fingerprints.hpp"

namespace envhost::checkpoint {
namespace {

constexpr const char* workspace_file = "envhost-workspace";
constexpr const char* identity_file = "envhost-folder";
constexpr const char* reserve_file = "envhost-reserve";
constexpr std::int64_t reserve_bytes = 384 * limits::kib;

// 0 if the store has not been completed yet.
int format_of(const fs::path& store) {
  const std::optional<std::string> text = read_file(store / format_file);
  for (int version = 1; text && version <= format_version; ++version) {
    if (*text == std::to_string(version) + '\n') {
      return version;
    }
  }
  if (text) {
    throw Error{Code::unsupported,
                "the checkpoint store " + in_quotes(store.native()) + " has format " +
                    in_quotes(text->substr(0, text->find('\n'))) +
                    ", and this envhost reads only up to " + std::to_string(format_version) +
                    "; use a newer envhost, or set another [checkpoint] store"};
  }
  return 0;
}

// Whether the store's workspace is this very folder, under a name that it no longer has.
bool was_renamed(const fs::path& store, const std::string& workspace) {
  const std::optional<std::string> identity = wire::folder_identity(workspace);
  if (!identity || read_file(store / identity_file) != identity) {
    return false;
  }
  const std::string owner = read_file(store / workspace_file).value_or("\n");
  return wire::folder_identity(owner.substr(0, owner.size() - 1)) != identity;
}

std::optional<fs::path> store_of_folder(const StoreOptions& options, const std::string& identity) {
  std::error_code none;
  for (const fs::path& other : fs::directory_iterator{options.all_workspaces.value(), none}) {
    fs::path store = other / fs::path{options.path}.filename();
    if (::access((store / identity_file).c_str(), R_OK) == 0 &&
        read_file(store / identity_file) == identity &&
        (read_file(store / workspace_file) == options.workspace + '\n' ||
         was_renamed(store, options.workspace))) {
      return store;
    }
  }
  return {};
}

bool lies_beside(const fs::path& workspace, const std::string& identity) {
  std::error_code none;
  return std::ranges::any_of(
      fs::directory_iterator{workspace.parent_path(), none},
      [&](const fs::path& other) { return wire::folder_identity(other) == identity; });
}

// Nobody who is in the middle of a change to the store may find it gone.
void move_store(const fs::path& from, const fs::path& to, const std::string& identity) {
  if (const Fd lock{::open((from / lock_file).c_str(), O_RDWR | O_CLOEXEC)};
      lock && ::flock(lock.get(), LOCK_EX) == 0 && read_file(from / identity_file) == identity) {
    std::error_code problem;
    fs::create_directories(to.parent_path());
    fs::rename(from, to, problem);
    ::flock(lock.get(), LOCK_UN);
  }
}

// The default store goes by the workspace's path, so a renamed workspace has to fetch it, and a new
// folder at the old path has to set it aside. The store of a folder that seems to be deleted stays,
// so that its checkpoints can be restored here.
void sort_out_stores(const StoreOptions& options) {
  const fs::path store = options.path;
  const std::optional<std::string> identity = wire::folder_identity(options.workspace);
  const std::optional<std::string> former = read_file(store / identity_file);
  if (!identity || former == identity || (!former && ::access(store.c_str(), F_OK) == 0)) {
    return;
  }
  const std::optional<fs::path> own = store_of_folder(options, *identity);
  if (former && (own || lies_beside(options.workspace, *former))) {
    const fs::path aside = store.parent_path().native() + '-' + stable_hash(*former);
    move_store(store, aside / store.filename(), *former);
    options.warn("another folder used to be at " + in_quotes(options.workspace) +
                 "; its checkpoints wait for it in " + in_quotes(aside.native()));
  }
  if (own) {
    move_store(*own, store, *identity);
    ::rmdir(own->parent_path().c_str());
  }
}

void check_workspace_of(const fs::path& store, const std::string& workspace) {
  const std::optional<std::string> owner = read_file(store / workspace_file);
  if (owner != workspace + '\n') {
    if (owner && !was_renamed(store, workspace)) {
      // An undo would put that workspace's files in place of this one's.
      throw Error{Code::invalid_argument,
                  "the checkpoint store " + in_quotes(store.native()) +
                      " belongs to the workspace " +
                      in_quotes(owner->substr(0, owner->size() - 1)) +
                      "; set another [checkpoint] store or, if the workspace has moved, delete the "
                      "file envhost-workspace in the store"};
    }
    replace_file(store, workspace_file, workspace + '\n');
  }
  note_folder(store, workspace);
}

}  // namespace

void note_folder(const fs::path& store, const std::string& workspace) {
  if (const std::optional<std::string> identity = wire::folder_identity(workspace);
      identity && identity != read_file(store / identity_file) &&
      free_space_at(store) > reserve_bytes) {
    NewFile{store, *identity}.move_to(store / identity_file);
  }
}

Fd open_lock_file(const StoreOptions& options) {
  const fs::path store = options.path;
  if (options.all_workspaces) {
    sort_out_stores(options);
  }
  std::error_code problem;
  fs::create_directories(store, problem);
  if (problem) {
    throw system_failure("cannot make the checkpoint store " + in_quotes(store.native()),
                         problem.value());
  }
  // The lock file is made first, so a store that another host has just begun has it.
  if (format_of(store) == 0 && !fs::is_empty(store) && !fs::exists(store / lock_file)) {
    throw Error{Code::invalid_argument, in_quotes(store.native()) +
                                            " holds other files; set [checkpoint] store to a new " +
                                            "or empty folder"};
  }
  ::chmod(store.c_str(), S_IRWXU);
  return open_file(store / lock_file, O_RDWR | O_CREAT);
}

void complete_layout(const StoreOptions& options, Contents& contents) {
  const fs::path store = options.path;
  const int format = format_of(store);
  for (const char* folder : {"tmp", "chunks", "objects/pack", "refs/heads"}) {
    fs::create_directories(store / folder);
  }
  // Another host has held the lock, and may have died in the middle of any file.
  for (const fs::directory_entry& leftover : fs::directory_iterator{store / "tmp"}) {
    fs::remove_all(leftover);
  }
  if (format == 0) {
    replace_file(store, "HEAD", "ref: " + branch_of("default").native() + '\n');
    replace_file(store, "config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n");
    replace_file(store, log_file, "");
    sync_folder(store / "objects");
    replace_file(store, format_file, std::to_string(format_version) + '\n');
    sync_folder(store.parent_path());
  }
  check_workspace_of(store, options.workspace);
  if (format == 1) {
    migrate_from_format_1(options, contents);
  }
  finish_migration(store);
  keep_reserve(store);
}

void keep_reserve(const fs::path& store, bool takes_last_bytes) {
  const fs::path path = store / reserve_file;
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && status.st_size >= reserve_bytes) {
    return;
  }
  if (const std::int64_t free = free_space_at(store);
      takes_last_bytes || free > 4 * reserve_bytes) {
    const Fd file{::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    ::fallocate(file.get(), 0, 0, std::min(free, reserve_bytes));
  }
}

void release_reserve(const fs::path& store) { ::unlink((store / reserve_file).c_str()); }

std::int64_t free_space_at(const fs::path& store) {
  struct statvfs disk{};
  // Some virtual file systems have no size at all.
  if (::statvfs(store.c_str(), &disk) != 0 || disk.f_blocks == 0) {
    return max_json_integer;
  }
  const std::uint64_t blocks = ::geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>(blocks, max_json_integer / disk.f_frsize) * disk.f_frsize);
}

}  // namespace envhost::checkpoint
