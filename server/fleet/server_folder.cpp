#include "server/fleet/server_folder.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <envhost/limits.hpp>

namespace envhost::server {
namespace {

constexpr const char* committed_record = "environment.json";
constexpr const char* unfinished_record = "unfinished.json";

void sync_folder(const fs::path& folder) {
  ::fsync(Fd{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) {
    throw system_failure("cannot write " + in_quotes(to.native()));
  }
  sync_folder(to.parent_path());
}

void make_private_folder(const fs::path& folder) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) {
    throw system_failure("cannot make " + in_quotes(folder.native()), problem.value());
  }
  ::chmod(folder.c_str(), S_IRWXU);
}

// Increments the count of runs, and returns the old one. The file is overwritten in place, which
// takes no room: a server must start on a full disk, so that environments can be deleted.
std::int64_t count_run(const fs::path& file) {
  const std::int64_t earlier =
      std::strtoll(read_small_file(file).value_or("").c_str(), nullptr, 10);
  const std::string attempt = "cannot write " + in_quotes(file.native());
  const Fd fd =
      Fd::checked(::open(file.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600), attempt);
  write_all(fd.get(), std::to_string(earlier + 1) + '\n', attempt);
  if (::fdatasync(fd.get()) != 0) {
    throw system_failure(attempt);
  }
  sync_folder(file.parent_path());
  return earlier;
}

}  // namespace

std::optional<std::string> read_small_file(const fs::path& file) {
  const std::string attempt = "cannot read " + in_quotes(file.native());
  const int fd = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0 && errno == ENOENT) {
    return {};
  }
  return read_all(Fd::checked(fd, attempt).get(), 4 * limits::mib, attempt);
}

void write_whole_file(const fs::path& file, std::string_view bytes) {
  const std::string attempt = "cannot write " + in_quotes(file.native());
  const std::string draft = file.native() + ".new";
  const Fd fd = Fd::checked(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600), attempt);
  write_all(fd.get(), bytes, attempt);
  if (::fdatasync(fd.get()) != 0) {
    throw system_failure(attempt);
  }
  rename_durably(draft, file);
}

void EnvironmentFolder::begin(const Record& record) const {
  make_private_folder(path_);
  write_whole_file(path_ / unfinished_record, to_text(to_object(Record{record})));
}

void EnvironmentFolder::commit() const {
  rename_durably(path_ / unfinished_record, path_ / committed_record);
  sync_entry();
}

void EnvironmentFolder::sync_entry() const { sync_folder(path_.parent_path()); }

void EnvironmentFolder::commit_as(const Record& record) const {
  write_whole_file(path_ / committed_record, to_text(to_object(Record{record})));
  ::unlink((path_ / unfinished_record).c_str());  // if both stay, the committed record wins
}

void EnvironmentFolder::uncommit() const {
  if (is_committed()) {
    rename_durably(path_ / committed_record, path_ / unfinished_record);
  }
}

void EnvironmentFolder::update(const Record& record) const {
  write_whole_file(path_ / (is_committed() ? committed_record : unfinished_record),
                   to_text(to_object(Record{record})));
}

bool EnvironmentFolder::is_committed() const { return fs::exists(path_ / committed_record); }

std::optional<Record> EnvironmentFolder::record() const {
  const auto text =
      read_small_file(path_ / (is_committed() ? committed_record : unfinished_record));
  if (!text) {
    return {};
  }
  auto record = from_object<Record>(parse_object(*text));
  if (record.format != Record::current_format) {
    throw Error{Code::unsupported,
                "it has format " + std::to_string(record.format) + ", which needs a newer envhost"};
  }
  record.id = path_.filename();
  return record;
}

ServerFolder::ServerFolder(const fs::path& state_dir, const std::string& name)
    : path_{state_dir / name} {
  make_private_folder(path_);
  make_private_folder(path_ / "environments");
  lock_ = Fd::checked(::open((path_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                      "cannot lock " + in_quotes(path_.native()));
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw Error{Code::busy, "another server is using the state folder " +
                                in_quotes(state_dir.native()) +
                                "; stop it, or give this one its own ENVHOST_STATE_DIR"};
  }
  earlier_runs_ = count_run(path_ / "runs");
}

std::vector<EnvironmentFolder> ServerFolder::environments() const {
  std::vector<EnvironmentFolder> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator{path_ / "environments"}) {
    folders.emplace_back(entry.path());
  }
  return folders;
}

}  // namespace envhost::server
