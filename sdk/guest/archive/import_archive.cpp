#include <cstdio>

#include "guest/archive/archive_handle.hpp"
#include "guest/archive/mirroring.hpp"
#include "guest/files/directory.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

// Set-user-id and the like are not taken from an archive.
mode_t mode_of(archive_entry* entry) { return archive_entry_perm(entry) & ACCESSPERMS; }

std::array<timespec, 2> times_of(archive_entry* entry) {
  return {timespec{0, UTIME_OMIT},
          timespec{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
}

class TarReader {
 public:
  TarReader(Source& source, OpenFolder top, std::optional<std::int64_t> mirror_since)
      : source_{source}, top_{std::move(top)} {
    if (mirror_since) {
      mirroring_.emplace(top_.fd, top_.path, *mirror_since);
    }
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    check(archive_read_open(tar_.get(), this, nullptr, receive, nullptr));
  }

  ImportArchive::Result unpack() {
    archive_entry* entry = nullptr;
    for (int outcome = 0;
         (outcome = archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      check(outcome == ARCHIVE_RETRY ? ARCHIVE_FATAL : outcome);
      const char* path = archive_entry_pathname(entry);
      unpack_entry(entry, path != nullptr ? path : "");
    }
    check(ARCHIVE_OK);
    if (mirroring_) {
      mirroring_->delete_the_rest(top_.fd, top_.path);
      counts_.conflicts = mirroring_->conflicts();
    }
    // Last, and the deepest first: a folder may be read-only, and filling it changes its time.
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
      const Location location = locate(folder->path);
      if (const Fd fd = open_directory(location.parent.get(), location.name)) {
        ::fchmod(fd.get(), folder->mode);
        ::futimens(fd.get(), folder->times.data());
      }
    }
    return counts_;
  }

 private:
  struct Folder {
    std::string path;
    mode_t mode;
    std::array<timespec, 2> times;
  };

  static la_ssize_t receive(archive* /*tar*/, void* opaque, const void** bytes) {
    auto& self = *static_cast<TarReader*>(opaque);
    *bytes = self.received_.data();
    return self.tar_.guarded([&] { return self.source_.read(self.received_); });
  }

  [[nodiscard]] Location locate(const std::string& path) const {
    return resolve_beneath(top_.fd.duplicate(), top_.path, path,
                           {.follow_last_link = false, .make_parents = true}, path);
  }

  void unpack_entry(archive_entry* entry, const std::string& path) {
    const mode_t type = archive_entry_filetype(entry);
    const char* linked = archive_entry_hardlink(entry);
    if (linked == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
      ++counts_.skipped;
      return;
    }
    const Location location = locate(path);
    if (type == AE_IFDIR) {
      unpack_folder(entry, location, path);
      return;
    }
    if (linked != nullptr || type == AE_IFLNK) {
      unpack_link(entry, location, path);
    } else {
      unpack_file(entry, location, path);
    }
    ++counts_.files;
  }

  void unpack_folder(archive_entry* entry, const Location& location, const std::string& path) {
    if (location.name == ".") {
      return;
    }
    if (mirroring_) {
      mirroring_->make_way_for_folder(location);
    }
    if (::mkdirat(location.parent.get(), location.name.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      throw system_failure("cannot unpack " + in_quotes(path));
    }
    folders_.push_back({path, mode_of(entry), times_of(entry)});
    ++counts_.directories;
  }

  void unpack_link(archive_entry* entry, const Location& location, const std::string& path) {
    const int parent = location.parent.get();
    Fd contents;
    if (const char* linked = archive_entry_hardlink(entry); linked != nullptr && mirroring_) {
      const Location first = locate(linked);
      contents = open_regular(first.parent.get(), first.name, O_RDONLY, path).fd;
    }
    const std::optional<std::string> name = name_for(entry, location, contents.get());
    if (!name) {
      return;
    }
    replace_with_link(parent, *name, path, [&](const char* staged) {
      if (const char* linked = archive_entry_hardlink(entry)) {
        const Location first = locate(linked);
        return ::linkat(first.parent.get(), first.name.c_str(), parent, staged, 0);
      }
      const char* target = archive_entry_symlink(entry);
      return ::symlinkat(target != nullptr ? target : "", parent, staged);
    });
  }

  void unpack_file(archive_entry* entry, const Location& location, const std::string& path) {
    StagedFile file{location.parent.get(), location.name, path, 0600};
    std::array<char, 65536> buffer;
    for (la_ssize_t count = 0;
         (count = archive_read_data(tar_.get(), buffer.data(), buffer.size())) != 0;) {
      check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
      file.write({buffer.data(), static_cast<std::size_t>(count)});
      counts_.bytes += count;
    }
    ::fchmod(file.fd(), mode_of(entry));
    ::futimens(file.fd(), times_of(entry).data());
    if (const std::optional<std::string> name = name_for(entry, location, file.fd())) {
      file.take_name(*name);
    }
  }

  std::optional<std::string> name_for(archive_entry* entry, const Location& location,
                                      int contents) {
    return mirroring_ ? mirroring_->name_for(location, archive_entry_mtime(entry), contents,
                                             archive_entry_symlink(entry))
                      : location.name;
  }

  void check(la_ssize_t outcome) const {
    tar_.check(outcome, Code::invalid_argument, "the input is not a whole tar archive");
  }

  Source& source_;
  OpenFolder top_;
  std::array<char, 65536> received_{};
  std::vector<Folder> folders_;
  ImportArchive::Result counts_;
  std::optional<Mirroring> mirroring_;
  ArchiveHandle tar_{archive_read_new()};
};

}  // namespace

ImportArchive::Result answer(const ImportArchive& request, Scope& scope) {
  if (scope.call.input == nullptr) {
    throw Error{Code::invalid_argument,
                "import_archive needs a tar stream; on the command line, give --input"};
  }
  const Location location = scope.workspace().find(request.path, {.make_parents = true});
  ::mkdirat(location.parent.get(), location.name.c_str(), 0777);
  return TarReader{*scope.call.input, scope.workspace().find_directory(request.path),
                   request.mirror_since}
      .unpack();
}

}  // namespace envhost::guest
