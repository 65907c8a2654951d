#include <dirent.h>

#include "guest/archive/archive_handle.hpp"
#include "guest/files/regular_file.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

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
    const auto [known, is_new] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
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
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  ArchiveHandle tar_{archive_write_new()};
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

}  // namespace envhost::guest
