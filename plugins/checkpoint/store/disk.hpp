// The store's files, written so that a crash leaves each one whole or absent.
#pragma once

#include <sys/file.h>

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::checkpoint {

namespace fs = std::filesystem;

Fd open_file(const fs::path& path, int flags);
// Empty if there is no such file.
std::optional<std::string> read_file(const fs::path& path);
// Of a file or folder.
void sync_to_disk(int fd);
void sync_folder(const fs::path& folder);
// What a file of that size takes up.
std::int64_t size_on_disk(std::size_t bytes);

// Written in the store's tmp folder, which is emptied after a crash.
class NewFile {
 public:
  // The disk starts on it at once, so that several files are written side by side.
  NewFile(const fs::path& store, std::string_view bytes);
  NewFile(NewFile&& other) noexcept
      : path_{std::exchange(other.path_, {})}, fd_{std::move(other.fd_)} {}
  ~NewFile();

  void sync() const { sync_to_disk(fd_.get()); }
  void move_to(const fs::path& path);

 private:
  fs::path path_;
  Fd fd_;
};

// `name` is a path in the store. On return it has reached the disk.
void replace_file(const fs::path& store, const fs::path& name, std::string_view bytes);

// Gives up a file's lock. Closing is not enough while a child that is being started has a copy of
// the descriptor.
struct LockedFile {
  Fd fd;
  ~LockedFile() { ::flock(fd.get(), LOCK_UN); }
};

// A file's bytes, read from disk only as they are touched.
class MappedFile {
 public:
  explicit MappedFile(int fd);
  MappedFile(MappedFile&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace envhost::checkpoint
