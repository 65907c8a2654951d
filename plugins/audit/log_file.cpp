#include "log_file.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <thread>

namespace envhost::audit {
namespace {

constexpr std::int64_t pipe_timeout_ms = 5000;

void make_private_folders(const std::filesystem::path& folder) {
  std::filesystem::path made;
  for (const std::filesystem::path& name : folder) {
    made /= name;
    ::mkdir(made.c_str(), 0700);  // if this fails, so does the open, with the reason
  }
}

// With O_APPEND, Linux's pwrite ignores its offset. An append-only file refuses to drop the flag.
bool overwrite(const Fd& file, off_t offset, std::string_view bytes) {
  return ::fcntl(file.get(), F_SETFL, 0) == 0 &&
         ::pwrite(file.get(), bytes.data(), bytes.size(), offset) == std::ssize(bytes);
}

// FUSE and NFS keep a deleted file linked while it is open, so the file's name is checked too.
bool is_deleted(const Fd& file) {
  struct stat status{};
  std::error_code without_proc;
  const std::string name =
      std::filesystem::read_symlink(path_of_fd(file.get()), without_proc).filename();
  return ::fstat(file.get(), &status) != 0 || status.st_nlink == 0 ||
         name.ends_with(" (deleted)") || name.starts_with(".nfs");
}

// False if the file was deleted, or was truncated and perhaps filled again by other writers.
bool is_intact(const LogFile::PendingLine& pending) {
  std::string found(pending.bytes.size(), '\0');
  return !is_deleted(pending.file) &&
         ::pread(pending.file.get(), found.data(), found.size(), pending.offset) ==
             std::ssize(found) &&
         found == pending.bytes;
}

}  // namespace

void LogFile::append(std::string line) const {
  line += '\n';
  if (is_regular()) {
    write_to_file(open(true), line);
  } else {
    write_to_pipe(open(false), line);
  }
}

LogFile::PendingLine LogFile::begin(std::string line, std::size_t width) const {
  if (append_only_ || !is_regular()) {
    append(std::move(line));
    return {};
  }
  line.resize(std::max(width, line.size()), ' ');
  line += '\n';
  Fd file = open(true);
  write_to_file(file, line);
  const off_t offset = ::lseek(file.get(), 0, SEEK_CUR) - std::ssize(line);
  return {std::move(file), offset, std::move(line)};
}

void LogFile::complete(const PendingLine& pending, std::string line) const {
  if (pending.file && line.size() < pending.bytes.size()) {
    std::string padded = line;
    padded.resize(pending.bytes.size() - 1, ' ');
    if (is_intact(pending) && overwrite(pending.file, pending.offset, padded)) {
      return;
    }
  }
  append(std::move(line));
}

// A missing file counts as regular, since open() will create it.
bool LogFile::is_regular() const {
  struct stat status{};
  return ::stat(path_.c_str(), &status) != 0 || S_ISREG(status.st_mode);
}

Fd LogFile::open(bool is_regular) const {
  const auto open_for = [&](int access) {
    return Fd{::open(path_.c_str(), access | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600)};
  };
  // A pipe that is opened for reading too would swallow records when nobody else reads it.
  const int access = is_regular ? O_RDWR : O_WRONLY | O_NONBLOCK;
  Fd file = open_for(access);
  if (!file && errno == ENOENT) {
    make_private_folders(path_.parent_path());
    file = open_for(access);
  }
  if (!file && errno == EACCES) {
    file = open_for(O_WRONLY | O_NONBLOCK);
  }
  if (!file) {
    throw failure(errno);
  }
  return file;
}

Error LogFile::failure(int number) const {
  const bool is_unread = number == ENXIO || number == EPIPE || number == EAGAIN;
  return {Code::unavailable,
          "cannot write the audit log " + in_quotes(path_.native()) + ": " +
              (is_unread ? "nothing is reading it" : std::generic_category().message(number))};
}

// Uses a single write, which the kernel does not interleave with those of other writers.
void LogFile::write_to_file(const Fd& file, std::string_view bytes) const {
  ssize_t count = 0;
  do {
    count = ::write(file.get(), bytes.data(), bytes.size());
  } while (count < 0 && errno == EINTR);
  if (count < 0) {
    throw failure(errno);
  }
  if (count < std::ssize(bytes)) {
    // The next record will share this piece's line, and is still valid JSON after blanks.
    if (!append_only_) {
      overwrite(file, ::lseek(file.get(), 0, SEEK_CUR) - count,
                std::string(static_cast<std::size_t>(count), ' '));
    }
    throw failure(ENOSPC);
  }
}

// Only short writes to a pipe are atomic, so writers take a lock. Closing the pipe releases it.
void LogFile::write_to_pipe(const Fd& pipe, std::string_view bytes) const {
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds{pipe_timeout_ms};
  while (::flock(pipe.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (Clock::now() >= deadline) {
      throw failure(EAGAIN);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  while (!bytes.empty()) {
    if (const ssize_t count = ::write(pipe.get(), bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      throw failure(errno);
    } else if (!wait_for(pipe.get(), POLLOUT, deadline)) {
      throw failure(EAGAIN);
    }
  }
}

}  // namespace envhost::audit
