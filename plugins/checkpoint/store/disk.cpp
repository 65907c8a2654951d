#include "store/disk.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "store/store.hpp"
#include "text/random_id.hpp"

namespace envhost::checkpoint {

Fd open_file(const fs::path& path, int flags) {
  Fd file{::open(path.c_str(), flags | O_CLOEXEC, 0600)};
  if (!file) {
    throw system_failure("cannot open " + in_quotes(path.native()));
  }
  return file;
}

std::optional<std::string> read_file(const fs::path& path) {
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    return {};
  }
  return std::string{MappedFile{open_file(path, O_RDONLY).get()}.bytes()};
}

std::string read_at(int file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  for (ssize_t count = 1; filled < size && count > 0; filled += static_cast<std::size_t>(count)) {
    count = ::pread(file, &bytes[filled], size - filled, static_cast<off_t>(offset + filled));
    if (count < 0) {
      throw system_failure("cannot read the checkpoints");
    }
  }
  bytes.resize(filled);
  return bytes;
}

Error write_failure() {
  const bool is_full = errno == ENOSPC || errno == EDQUOT;
  const Error error = system_failure("cannot write to the checkpoint store");
  return is_full ? Error{error.code(), error.what(), {.kind = std::string{no_room_kind}}} : error;
}

void write_to_store(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) {
      throw write_failure();
    }
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

void sync_to_disk(int fd) {
  if (::fsync(fd) != 0 && errno != EINVAL) {
    throw write_failure();
  }
}

void sync_folder(const fs::path& folder) { sync_to_disk(open_file(folder, O_RDONLY).get()); }

NewFile::NewFile(const fs::path& store, std::string_view bytes)
    : path_{store / "tmp" / random_id()},
      fd_{::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)} {
  if (!fd_) {
    throw write_failure();
  }
  try {
    write_to_store(fd_.get(), bytes);
  } catch (const Error&) {
    ::unlink(path_.c_str());
    throw;
  }
}

NewFile::~NewFile() {
  if (!path_.empty()) {
    ::unlink(path_.c_str());
  }
}

void NewFile::move_to(const fs::path& path) {
  if (::rename(path_.c_str(), path.c_str()) != 0) {
    throw write_failure();
  }
  path_.clear();
}

void replace_file(NewFile file, const fs::path& path) {
  file.sync();
  file.move_to(path);
  sync_folder(path.parent_path());
}

void replace_file(const fs::path& store, const fs::path& name, std::string_view bytes) {
  replace_file(NewFile{store, bytes}, store / name);
}

MappedFile::MappedFile(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) == 0 && status.st_size == 0) {
    return;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  const void* start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) {
    throw system_failure("cannot read the checkpoint store");
  }
  bytes_ = {static_cast<const char*>(start), size};
}

void MappedFile::release() const {
  ::madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) {
    ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
}

}  // namespace envhost::checkpoint
