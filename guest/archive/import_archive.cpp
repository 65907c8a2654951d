#include <cstdio>
#include <filesystem>

#include "guest/archive/archive_handle.hpp"
#include "guest/archive/merge.hpp"
#include "guest/files/staged_file.hpp"
#include "guest/files/tree_walker.hpp"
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
  TarReader(Source& source, const OpenFolder& top, const paths::DeniedPaths* denied,
            Merge* merge = nullptr)
      : source_{source}, top_{top}, denied_{denied}, merge_{merge} {
    archive_read_support_format_tar(tar_.get());
    archive_read_support_filter_gzip(tar_.get());
    check(archive_read_open(tar_.get(), this, nullptr, receive, nullptr));
  }

  ArchiveCounts unpack() {
    archive_entry* entry = nullptr;
    for (int outcome = 0;
         (outcome = archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      check(outcome == ARCHIVE_RETRY ? ARCHIVE_FATAL : outcome);
      const char* path = archive_entry_pathname(entry);
      unpack_entry(entry, path != nullptr ? path : "");
    }
    check(ARCHIVE_OK);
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

  // Of a merged file, for later hard links to it.
  struct Arrival {
    std::string signature;
    std::string path;  // empty unless it was written
  };

  static la_ssize_t receive(archive* /*tar*/, void* opaque, const void** bytes) {
    auto& self = *static_cast<TarReader*>(opaque);
    *bytes = self.received_.data();
    return self.tar_.guarded([&] { return self.source_.read(self.received_); });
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
    if (merge_ != nullptr && !merge_->is_new_folder(absolute(path), mode_of(entry))) {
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
      const Arrival& arrival = arrivals_[absolute(linked)];
      signature = arrival.signature;
      first = locate(arrival.path.empty() ? linked : arrival.path);
    } else if (linked != nullptr) {
      first = locate(linked);
    } else if (merge_ != nullptr) {
      signature = link_signature(target);
    }
    if (const std::optional<Location> place = place_for(path, signature)) {
      const int parent = place->parent.get();
      replace_with_link(parent, place->name, path, [&](const char* staged) {
        return first ? ::linkat(first->parent.get(), first->name.c_str(), parent, staged, 0)
                     : ::symlinkat(target, parent, staged);
      });
    }
  }

  void unpack_file(archive_entry* entry, const std::string& path) {
    // A merge must not make the folders of a file that it then has no use for.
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
      file.take_name();
      return;
    }
    Arrival& arrival = arrivals_[absolute(path)];
    arrival.signature = file_signature(file.fd());
    if (const std::optional<Location> place = place_for(path, arrival.signature)) {
      file.take_name(place->parent.get(), place->name);
      arrival.path = std::filesystem::path{place->path}.replace_filename(place->name);
    }
  }

  // Empty if a merge has no use for the entry.
  std::optional<Location> place_for(const std::string& path, const std::string& signature) {
    if (merge_ != nullptr && !merge_->is_news(absolute(path), signature)) {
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
  std::map<std::string, Arrival> arrivals_;
  ArchiveCounts counts_;
  ArchiveHandle tar_{archive_read_new()};
};

}  // namespace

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
  merge.delete_the_rest(top);
  return {merge.conflicts()};
}

}  // namespace envhost::guest
