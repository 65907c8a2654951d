#include "store/disk.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "text/random_id.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view writing = "cannot write to the checkpoint store";

}  // namespace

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

void sync_to_disk(int fd) {
  if (::fsync(fd) != 0 && errno != EINVAL) {
    throw system_failure(writing);
  }
}

void sync_folder(const fs::path& folder) { sync_to_disk(open_file(folder, O_RDONLY).get()); }

std::int64_t size_on_disk(std::size_t bytes) {
  constexpr std::size_t block = 4096;
  return static_cast<std::int64_t>((bytes + block - 1) / block * block);
}

NewFile::NewFile(const fs::path& store, std::string_view bytes)
    : path_{store / "tmp" / random_id()},
      fd_{Fd::checked(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      writing)} {
  try {
    write_all(fd_.get(), bytes, writing);
  } catch (const Error&) {
    ::unlink(path_.c_str());
    throw;
  }
  ::sync_file_range(fd_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

NewFile::~NewFile() {
  if (!path_.empty()) {
    ::unlink(path_.c_str());
  }
}

void NewFile::move_to(const fs::path& path) {
  if (::rename(path_.c_str(), path.c_str()) != 0) {
    throw system_failure(writing);
  }
  path_.clear();
}

void replace_file(const fs::path& store, const fs::path& name, std::string_view bytes) {
  NewFile file{store, bytes};
  file.sync();
  file.move_to(store / name);
  sync_folder((store / name).parent_path());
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

MappedFile::~MappedFile() {
  if (!bytes_.empty()) {
    ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
}

}  // namespace envhost::checkpoint
