// The store's files, written so that a crash leaves each one whole or absent.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::checkpoint {

namespace fs = std::filesystem;

Fd open_file(const fs::path& path, int flags);
// Empty if there is no such file.
std::optional<std::string> read_file(const fs::path& path);
// Fewer bytes where the file ends.
std::string read_at(int file, std::uint64_t offset, std::size_t size);
// The error for a failed write, from errno. It tells a full disk by its kind.
Error write_failure();
void write_to_store(int fd, std::string_view bytes);
// Of a file or folder.
void sync_to_disk(int fd);
void sync_folder(const fs::path& folder);

// Written in the store's tmp folder, which is emptied after a crash.
class NewFile {
 public:
  explicit NewFile(const fs::path& store, std::string_view bytes = {});
  NewFile(NewFile&& other) noexcept
      : path_{std::exchange(other.path_, {})}, fd_{std::move(other.fd_)} {}
  ~NewFile();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const fs::path& path() const { return path_; }
  // Has the disk begin on what was written, so that a sync finds little left to do.
  void start_writeback() const { ::sync_file_range(fd_.get(), 0, 0, SYNC_FILE_RANGE_WRITE); }
  void sync() const { sync_to_disk(fd_.get()); }
  void move_to(const fs::path& path);

 private:
  fs::path path_;
  Fd fd_;
};

// On return the file has reached the disk. `name` is a path in the store.
void replace_file(NewFile file, const fs::path& path);
void replace_file(const fs::path& store, const fs::path& name, std::string_view bytes);

// A file's bytes, read from disk only as they are touched.
class MappedFile {
 public:
  explicit MappedFile(int fd);
  MappedFile(MappedFile&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Gives back the memory of what has been read. Touching it reads it again.
  void release() const;

 private:
  std::string_view bytes_;
};

}  // namespace envhost::checkpoint
