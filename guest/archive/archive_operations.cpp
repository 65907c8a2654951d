// The operations that write and read tar streams, through libarchive.
#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>

#include <envhost/error.hpp>
#include <filesystem>
#include <memory>
#include <optional>

#include "guest/archive/merge.hpp"
#include "guest/files/regular_file.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

using ArchiveEntry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

class ArchiveHandle {
 public:
  explicit ArchiveHandle(archive* made) : archive_{made, archive_free} {}

  [[nodiscard]] archive* get() const { return archive_.get(); }

  // Runs a callback's work and returns -1 if the work throws, since no exception may pass through
  // libarchive. check() throws the error later.
  template <class Work>
  la_ssize_t guarded(const Work& work) noexcept {
    try {
      return static_cast<la_ssize_t>(work());
    } catch (...) {
      stream_failure_ = current_error();
      return -1;
    }
  }

  // Warnings are ignored: they concern names in another character set, and names are only bytes
  // here.
  void check(la_ssize_t outcome, Code code, const std::string& attempt) const {
    if (stream_failure_) {
      throw Error{*stream_failure_};
    }
    if (outcome < ARCHIVE_WARN) {
      const char* reason = archive_error_string(get());
      throw Error{code, attempt + ": " + (reason != nullptr ? reason : "it ends too early")};
    }
  }

 private:
  std::optional<Error> stream_failure_;
  std::unique_ptr<archive, decltype(&archive_free)> archive_;
};

class TarWriter {
 public:
  explicit TarWriter(Sink& sink) : sink_{sink} {
    // GNU tar's format takes names of any length as plain bytes; pax would convert them.
    archive_write_set_format_gnutar(tar_.get());
    archive_write_set_bytes_per_block(tar_.get(), 64 * 1024);
    archive_write_set_bytes_in_last_block(tar_.get(), 512);
    check(archive_write_open(tar_.get(), this, nullptr, send, nullptr));
  }

  // An archive that fails halfway must not get the ending of a whole one.
  ~TarWriter() { abandoned_ = true; }

  void add(int parent, const std::string& name, const std::string& path) {
    std::optional<struct stat> status = stat_at(parent, name);
    if (!status) {
      return;  // deleted meanwhile
    }
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !S_ISLNK(status->st_mode)) {
      ++counts_.skipped;
      return;
    }
    const ArchiveEntry entry{archive_entry_new(), archive_entry_free};
    archive_entry_copy_stat(entry.get(), &*status);
    archive_entry_copy_pathname(entry.get(), path.c_str());
    std::optional<RegularFile> file;
    if (S_ISLNK(status->st_mode)) {
      archive_entry_copy_symlink(entry.get(), read_link(parent, name).value_or("").c_str());
    } else if (const std::string* first = earlier_name(*status, path)) {
      archive_entry_copy_hardlink(entry.get(), first->c_str());
    } else if (S_ISREG(status->st_mode)) {
      file = open_regular(parent, name, O_RDONLY, path);
    }
    archive_entry_set_size(entry.get(), file ? file->status.st_size : 0);
    check(archive_write_header(tar_.get(), entry.get()));
    ++(S_ISDIR(status->st_mode) ? counts_.directories : counts_.files);
    if (file) {
      add_contents(*file);
    }
  }

  ArchiveCounts finish() {
    check(archive_write_close(tar_.get()));
    return counts_;
  }

 private:
  static la_ssize_t send(archive* /*tar*/, void* opaque, const void* bytes, std::size_t size) {
    auto& self = *static_cast<TarWriter*>(opaque);
    return self.tar_.guarded([&] {
      if (!self.abandoned_) {
        self.sink_.write(Channel::data, {static_cast<const char*>(bytes), size});
      }
      return size;
    });
  }

  const std::string* earlier_name(const struct stat& status, const std::string& path) {
    if (!S_ISREG(status.st_mode) || status.st_nlink < 2) {
      return nullptr;
    }
    const auto [known, is_new] = linked_.try_emplace(identity_of(status), path);
    return is_new ? nullptr : &known->second;
  }

  void add_contents(const RegularFile& file) {
    std::array<char, 65536> buffer;
    for (off_t left = file.status.st_size; left > 0;) {
      const std::size_t count = read_some(file.fd.get(), buffer);
      check(archive_write_data(tar_.get(), buffer.data(), count));
      left = count == 0 ? 0 : left - static_cast<off_t>(count);
    }
    counts_.bytes += file.status.st_size;
  }

  void check(la_ssize_t outcome) const {
    tar_.check(outcome, Code::internal, "cannot write the archive");
  }

  Sink& sink_;
  bool abandoned_ = false;
  ArchiveCounts counts_;
  std::map<FileIdentity, std::string> linked_;
  ArchiveHandle tar_{archive_write_new()};
};

// Set-user-id and the like are not taken from an archive.
mode_t mode_of(archive_entry* entry) { return archive_entry_perm(entry) & ACCESSPERMS; }

std::array<timespec, 2> times_of(archive_entry* entry) {
  return {timespec{0, UTIME_OMIT},
          timespec{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
}

class TarReader {
 public:
  TarReader(Source& source, const OpenFolder& top, const paths::DeniedPaths* denied,
            Merge* merge = nullptr)
      : source_{source}, top_{top}, denied_{denied}, merge_{merge} {
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    check(archive_read_open(tar_.get(), this, nullptr, receive, nullptr));
  }

  ArchiveCounts unpack() {
    try {
      unpack_entries();
    } catch (const Error& error) {
      finish_folders();
      if (const std::int64_t count = counts_.files + counts_.directories; count > 0) {
        throw Error{
            error.code(),
            error.what() + (". The archive is partly unpacked: what came before that stays, " +
                            std::to_string(count) + " of its entries"),
            error.details()};
      }
      throw;
    }
    finish_folders();
    return counts_;
  }

 private:
  struct Folder {
    std::string path;
    mode_t mode;
    std::array<timespec, 2> times;
  };

  // A file that a merge has read, remembered for later hard links to it.
  struct MergedFile {
    std::string signature;
    std::string path;  // empty unless the file was written
  };

  static la_ssize_t receive(archive* /*tar*/, void* opaque, const void** bytes) {
    auto& self = *static_cast<TarReader*>(opaque);
    *bytes = self.received_.data();
    return self.tar_.guarded([&] { return self.source_.read(self.received_); });
  }

  void unpack_entries() {
    archive_entry* entry = nullptr;
    for (int outcome = 0;
         (outcome = archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      check(outcome == ARCHIVE_RETRY ? ARCHIVE_FATAL : outcome);
      const char* path = archive_entry_pathname(entry);
      unpack_entry(entry, path != nullptr ? path : "");
    }
    // libarchive takes a stream that is cut between two entries for whole, though it lacks the
    // block of zeros that ends an archive.
    const bool has_end =
        archive_filter_bytes(tar_.get(), 0) > archive_read_header_position(tar_.get());
    check(has_end ? ARCHIVE_OK : ARCHIVE_FATAL);
  }

  // Folders get their modes and times last, deepest first, because a folder may be read-only and
  // filling a folder changes its time.
  void finish_folders() const {
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
      const Location location = locate(folder->path);
      if (const Fd fd = open_directory(location.parent.get(), location.name)) {
        ::fchmod(fd.get(), folder->mode);
        ::futimens(fd.get(), folder->times.data());
      }
    }
  }

  [[nodiscard]] Location locate(const std::string& path, bool becomes_folder = false) const {
    return resolve_beneath(top_.fd.duplicate(), top_.path, path,
                           {.follow_last_link = false,
                            .make_parents = true,
                            .becomes_folder = becomes_folder,
                            .denied = denied_},
                           path);
  }

  void unpack_entry(archive_entry* entry, const std::string& path) {
    const mode_t type = archive_entry_filetype(entry);
    const char* linked = archive_entry_hardlink(entry);
    if (linked == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      ++counts_.skipped;
      return;
    }
    if (type == AE_IFDIR) {
      unpack_folder(entry, path);
      return;
    }
    if (linked != nullptr || type == AE_IFLNK) {
      unpack_link(entry, path);
    } else {
      unpack_file(entry, path);
    }
    ++counts_.files;
  }

  void unpack_folder(archive_entry* entry, const std::string& path) {
    if (merge_ != nullptr && !merge_->folder_changed_in_archive(absolute(path), mode_of(entry))) {
      return;
    }
    const Location location = locate(path, /*becomes_folder=*/true);
    if (location.name == ".") {
      return;
    }
    if (merge_ != nullptr) {
      merge_->make_way_for_folder(location);
    }
    if (::mkdirat(location.parent.get(), location.name.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      throw system_failure("cannot unpack " + in_quotes(path));
    }
    folders_.push_back({path, mode_of(entry), times_of(entry)});
    ++counts_.directories;
  }

  void unpack_link(archive_entry* entry, const std::string& path) {
    const char* linked = archive_entry_hardlink(entry);
    const char* target =
        archive_entry_symlink(entry) != nullptr ? archive_entry_symlink(entry) : "";
    std::optional<Location> first;
    std::string signature;
    if (merge_ != nullptr && linked != nullptr) {
      const MergedFile& merged = merged_files_[absolute(linked)];
      signature = merged.signature;
      first = locate(merged.path.empty() ? linked : merged.path);
    } else if (linked != nullptr) {
      first = locate(linked);
    } else if (merge_ != nullptr) {
      signature = link_signature(target);
    }
    if (const std::optional<Location> destination = destination_for(path, signature)) {
      const int parent = destination->parent.get();
      replace_with_link(parent, destination->name, path, [&](const char* staged) {
        return first ? ::linkat(first->parent.get(), first->name.c_str(), parent, staged, 0)
                     : ::symlinkat(target, parent, staged);
      });
    }
  }

  void unpack_file(archive_entry* entry, const std::string& path) {
    // A merge stages the file in the top folder, so that no parent folders are made for a file that
    // turns out to be unchanged.
    const Location staging = locate(merge_ != nullptr ? "." : path);
    StagedFile file{staging.parent.get(), staging.name, path, 0600};
    std::array<char, 65536> buffer;
    for (la_ssize_t count = 0;
         (count = archive_read_data(tar_.get(), buffer.data(), buffer.size())) != 0;) {
      check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
      file.write({buffer.data(), static_cast<std::size_t>(count)});
      counts_.bytes += count;
    }
    ::fchmod(file.fd(), mode_of(entry));
    ::futimens(file.fd(), times_of(entry).data());
    if (merge_ == nullptr) {
      file.commit();
      return;
    }
    MergedFile& merged = merged_files_[absolute(path)];
    merged.signature = file_signature(file.fd());
    if (const std::optional<Location> destination = destination_for(path, merged.signature)) {
      file.commit(destination->parent.get(), destination->name);
      merged.path = std::filesystem::path{destination->path}.replace_filename(destination->name);
    }
  }

  // Returns where the entry goes, or nothing if a merge skips the entry.
  std::optional<Location> destination_for(const std::string& path, const std::string& signature) {
    if (merge_ != nullptr && !merge_->changed_in_archive(absolute(path), signature)) {
      return {};
    }
    Location location = locate(path);
    std::optional<std::string> name =
        merge_ != nullptr ? merge_->name_for(location, signature) : location.name;
    if (!name) {
      return {};
    }
    location.name = std::move(*name);
    return location;
  }

  [[nodiscard]] std::string absolute(const std::string& path) const {
    return (std::filesystem::path{top_.path} / path / "").lexically_normal().parent_path();
  }

  void check(la_ssize_t outcome) const {
    tar_.check(outcome, Code::invalid_argument, "the input is not a whole tar archive");
  }

  Source& source_;
  const OpenFolder& top_;
  const paths::DeniedPaths* denied_;
  Merge* merge_;
  std::array<char, 65536> received_{};
  std::vector<Folder> folders_;
  std::map<std::string, MergedFile> merged_files_;
  ArchiveCounts counts_;
  ArchiveHandle tar_{archive_read_new()};
};

}  // namespace

ExportArchive::Result answer(const ExportArchive& request, Scope& scope) {
  const Location location = scope.workspace().find(request.path);
  Fd top = open_directory(location.parent.get(), location.name);
  if (!top && errno != ENOTDIR) {
    throw system_failure("cannot export " + in_quotes(request.path));
  }
  TarWriter tar{scope.sink()};
  if (!top) {
    tar.add(location.parent.get(), location.name, location.name);
    return tar.finish();
  }
  TreeWalker walker{std::move(top)};
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    if (scope.workspace().hides(location.path, *entry)) {
      continue;
    }
    tar.add(entry->parent->get(), entry->name, entry->path);
    if (entry->type == DT_DIR && walker.enter(*entry) == nullptr && errno != ENOENT) {
      throw system_failure("cannot export " + in_quotes(entry->path));
    }
  }
  return tar.finish();
}

ImportArchive::Result answer(const ImportArchive& request, Scope& scope) {
  if (scope.call.input == nullptr) {
    throw Error{Code::invalid_argument,
                "import_archive needs a tar stream; on the command line, give --input"};
  }
  const Location location =
      scope.workspace().find(request.path, {.make_parents = true, .becomes_folder = true});
  ::mkdirat(location.parent.get(), location.name.c_str(), 0777);
  return TarReader{*scope.call.input, scope.workspace().find_directory(request.path),
                   scope.denied.get()}
      .unpack();
}

wire::MergeArchive::Result answer(const wire::MergeArchive& request, Scope& scope) {
  std::string base(static_cast<std::size_t>(request.base_bytes), '\0');
  for (std::span rest{base}; !rest.empty() || scope.call.input == nullptr;) {
    const std::size_t count = scope.call.input != nullptr ? scope.call.input->read(rest) : 0;
    if (count == 0) {
      throw Error{Code::invalid_argument, "merge_archive needs a base and a tar stream"};
    }
    rest = rest.subspan(count);
  }
  const OpenFolder top = scope.workspace().find_directory(request.path);
  Merge merge{base, top.path};
  TarReader{*scope.call.input, top, nullptr, &merge}.unpack();
  merge.apply_deletions(top);
  return {merge.conflicts(), merge.copies()};
}

}  // namespace envhost::guest
