#include "guest/snapshot/writers.hpp"

#include <sys/sysmacros.h>

#include <charconv>
#include <csignal>
#include <set>
#include <sstream>

#include "guest/operations.hpp"
#include "guest/snapshot/file_stamp.hpp"
#include "guest/snapshot/folder_trail.hpp"
#include "paths/real_path.hpp"

namespace envhost::guest {
namespace {

constexpr std::string_view deleted_mark = " (deleted)";

// The newest first.
std::vector<std::string> process_folders() {
  std::vector<pid_t> pids;
  if (const Fd proc = open_directory(AT_FDCWD, "/proc")) {
    for (const DirectoryEntry& entry : read_directory(proc.get())) {
      pid_t pid = 0;
      std::from_chars(entry.name.data(), entry.name.data() + entry.name.size(), pid);
      pids.insert(pids.end(), pid > 0 ? 1 : 0, pid);
    }
  }
  std::ranges::sort(pids, std::greater{});
  std::vector<std::string> folders;
  folders.reserve(pids.size());
  for (const pid_t pid : pids) {
    folders.push_back("/proc/" + std::to_string(pid));
  }
  return folders;
}

// Empty if the process has ended or is not ours to see.
std::string proc_file(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  try {
    return file ? read_all(file.get(), 16 * limits::mib) : "";
  } catch (const Error&) {
    return {};
  }
}

struct Mapping {
  ino_t inode = 0;
  std::string path;
};

std::vector<Mapping> writable_mappings(const std::string& process) {
  const std::string maps = proc_file(process + "/maps");
  std::vector<Mapping> mappings;
  for (std::size_t at = 0; (at = maps.find(" rw-s ", at)) != std::string::npos; ++at) {
    std::istringstream line{maps.substr(at, maps.find('\n', at) - at)};
    Mapping& mapping = mappings.emplace_back();
    std::string skipped;
    std::getline(line >> skipped >> skipped >> skipped >> mapping.inode >> std::ws, mapping.path);
  }
  return mappings;
}

// The inodes are compared without their devices, which an overlay or btrfs reports in two ways.
std::vector<ino_t> inodes_written_by(const std::string& process, const std::set<dev_t>& devices,
                                     const std::string& workspace) {
  std::vector<ino_t> inodes;
  if (const Fd links = open_directory(AT_FDCWD, process + "/fd")) {
    for (const DirectoryEntry& entry : read_directory(links.get())) {
      // The link's own mode tells how the file was opened.
      const std::optional<struct stat> link = stat_at(links.get(), entry.name);
      struct statx file{};
      if (link && (link->st_mode & S_IWUSR) != 0 &&
          ::statx(links.get(), entry.name.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &file) == 0 &&
          devices.contains(makedev(file.stx_dev_major, file.stx_dev_minor))) {
        inodes.push_back(file.stx_ino);
      }
    }
  }
  for (const Mapping& mapping : writable_mappings(process)) {
    if (lies_in(mapping.path, workspace)) {
      inodes.push_back(mapping.inode);
    }
  }
  return inodes;
}

// The paths of the deleted files that a process still has open, each followed by " (deleted)".
std::vector<std::string> deleted_files_of(const std::string& process) {
  std::vector<std::string> paths;
  if (const Fd links = open_directory(AT_FDCWD, process + "/fd")) {
    for (const DirectoryEntry& entry : read_directory(links.get())) {
      if (std::string path = read_link(links.get(), entry.name).value_or("");
          path.ends_with(deleted_mark)) {
        paths.push_back(std::move(path));
      }
    }
  }
  return paths;
}

FindWriters::Writer writer_named(const std::string& process, std::int64_t file) {
  const std::string status = proc_file(process + "/stat");
  if (status.empty()) {
    return {file, "a process that has just ended", 0};
  }
  const std::size_t name_start = status.find('(') + 1;
  const std::size_t name_end = status.rfind(')');
  std::istringstream rest{status.substr(name_end + 1)};
  std::string skipped;
  for (int field = 3; field < 22; ++field) {
    rest >> skipped;
  }
  std::int64_t start_ticks = 0;
  rest >> start_ticks;
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  const std::int64_t age_ms = (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000) -
                              (start_ticks * 1000 / ::sysconf(_SC_CLK_TCK));
  return {file,
          status.substr(name_start, name_end - name_start) + " (pid " + last_name(process) + ')',
          std::max<std::int64_t>(age_ms, 0)};
}

FindWriters::Result holders_of_deleted(Scope& scope, bool only_mappings) {
  std::map<std::string, std::int64_t> numbers;
  std::int64_t count = 0;
  TreeRecordReader{[&](const TreeRecord& record) {
    numbers[(std::filesystem::path{scope.workspace().path()} / shown_path(record.path)) +=
            deleted_mark] = count++;
  }}.read_all(scope.source());
  FindWriters::Result result;
  for (const std::string& process : process_folders()) {
    std::vector<std::string> paths =
        only_mappings ? std::vector<std::string>{} : deleted_files_of(process);
    for (Mapping& mapping : writable_mappings(process)) {
      paths.push_back(std::move(mapping.path));
    }
    for (const std::string& path : paths) {
      if (const auto found = numbers.extract(path)) {
        result.writers.push_back(writer_named(process, found.mapped()));
      }
    }
  }
  return result;
}

}  // namespace

std::optional<bool> is_open_for_writing(int file) {
  // Whoever opens the file during the lease causes a signal, so choose one that is ignored.
  ::fcntl(file, F_SETSIG, SIGURG);
  if (::fcntl(file, F_SETLEASE, F_RDLCK) == 0) {
    ::fcntl(file, F_SETLEASE, F_UNLCK);
    return false;
  }
  // NFS refuses every lease that the server has not delegated.
  return errno == EAGAIN && is_local(file) ? std::optional{true} : std::nullopt;
}

bool is_mapped_for_writing(const struct stat& status) {
  // A file that was not mapped and has grown since is a log, and need not be searched for again.
  static std::mutex mutex;
  static std::map<FileIdentity, off_t> unmapped_sizes;
  const std::lock_guard lock{mutex};
  if (unmapped_sizes.size() > 10'000) {
    unmapped_sizes.clear();
  }
  const auto [known, is_new] = unmapped_sizes.try_emplace(identity_of(status), status.st_size);
  if (!is_new && std::exchange(known->second, status.st_size) < status.st_size) {
    return false;
  }
  for (const std::string& process : process_folders()) {
    if (std::ranges::count(writable_mappings(process), status.st_ino, &Mapping::inode) > 0) {
      unmapped_sizes.erase(known);
      return true;
    }
  }
  return false;
}

FindWriters::Result answer(const FindWriters& request, Scope& scope) {
  if (request.deleted) {
    return holders_of_deleted(scope, request.only_mappings);
  }
  struct Suspect {
    std::int64_t number;
    bool is_certain;
    std::optional<FindWriters::Writer> oldest{};  // the others have most likely inherited the file
  };
  std::map<ino_t, Suspect> suspects;
  std::set<dev_t> devices;
  FolderTrail trail{scope.workspace()};
  std::int64_t count = 0;
  TreeRecordReader{[&](const TreeRecord& record) {
    const std::int64_t number = count++;
    const int parent = trail.parent_of(record.path);
    const std::string name = last_name(record.path);
    const std::optional<struct stat> status = stat_at(parent, name);
    if (status && S_ISREG(status->st_mode)) {
      const Fd file{::openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
      if (const std::optional<bool> is_open = is_open_for_writing(file.get()); is_open != false) {
        suspects.emplace(status->st_ino, Suspect{number, is_open.has_value()});
        devices.insert(status->st_dev);
      }
    }
  }}.read_all(scope.source());

  for (const std::string& process :
       suspects.empty() ? std::vector<std::string>{} : process_folders()) {
    for (const ino_t inode : inodes_written_by(
             process, devices, scope.session.machine ? "/" : scope.workspace().path())) {
      if (const auto found = suspects.find(inode); found != suspects.end()) {
        Suspect& suspect = found->second;
        if (FindWriters::Writer writer = writer_named(process, suspect.number);
            !suspect.oldest || writer.age_ms >= suspect.oldest->age_ms) {
          suspect.oldest = std::move(writer);
        }
      }
    }
  }
  FindWriters::Result result;
  for (const auto& [inode, suspect] : suspects) {
    if (suspect.oldest || suspect.is_certain) {
      result.writers.push_back(suspect.oldest.value_or(
          FindWriters::Writer{suspect.number, "a process outside the environment"}));
    }
  }
  return result;
}

}  // namespace envhost::guest
