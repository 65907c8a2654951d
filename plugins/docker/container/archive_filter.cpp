#include "container/archive_filter.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <envhost/error.hpp>
#include <fstream>
#include <memory>

#include "paths/real_path.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

// Reads one tar stream and writes another.
class TarRelay {
 public:
  TarRelay(Source& source, Sink& sink) : source_{source}, sink_{sink} {
    archive_read_support_format_tar(reader_.get());
    check(archive_read_open(reader_.get(), this, nullptr, receive, nullptr));
    // Unlike pax, it takes names as bytes, whatever the locale.
    archive_write_set_format_gnutar(writer_.get());
    archive_write_set_bytes_per_block(writer_.get(), 0);
    check(archive_write_open(writer_.get(), this, nullptr, send, nullptr));
  }
  TarRelay(const TarRelay&) = delete;
  TarRelay& operator=(const TarRelay&) = delete;
  // A tar that broke off must not get a proper end: a merge would delete the rest.
  ~TarRelay() { archive_write_fail(writer_.get()); }

  // Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    if (check(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF) {
      return entry;
    }
    while (source_.read(received_) != 0) {
    }
    check(archive_write_close(writer_.get()));
    return nullptr;
  }

  void pass_on(archive_entry* entry) {
    check(archive_write_header(writer_.get(), entry));
    for (std::string_view bytes = read(); !bytes.empty(); bytes = read()) {
      check(archive_write_data(writer_.get(), bytes.data(), bytes.size()));
    }
  }

  bool is_same(archive_entry* entry, const fs::path& path) {
    std::error_code missing;
    const fs::file_status status = fs::symlink_status(path, missing);
    if (const char* target = archive_entry_symlink(entry)) {
      return fs::read_symlink(path, missing) == target;
    }
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      return fs::is_directory(status);
    }
    if (!fs::is_regular_file(status)) {
      return false;
    }
    std::ifstream file{path, std::ios::binary};
    for (std::string_view bytes = read(); !bytes.empty(); bytes = read()) {
      std::string ours(bytes.size(), '\0');
      if (!file.read(ours.data(), std::ssize(ours)) || ours != bytes) {
        return false;
      }
    }
    return file.peek() == std::ifstream::traits_type::eof();
  }

 private:
  std::string_view read() {
    const la_ssize_t count = archive_read_data(reader_.get(), data_.data(), data_.size());
    check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
    return {data_.data(), static_cast<std::size_t>(count)};
  }

  static la_ssize_t receive(archive* /*tar*/, void* opaque, const void** bytes) {
    auto& self = *static_cast<TarRelay*>(opaque);
    *bytes = self.received_.data();
    return self.guarded([&] { return self.source_.read(self.received_); });
  }

  static la_ssize_t send(archive* /*tar*/, void* opaque, const void* bytes, std::size_t size) {
    auto& self = *static_cast<TarRelay*>(opaque);
    return self.guarded([&] {
      self.sink_.write(Channel::data, {static_cast<const char*>(bytes), size});
      return size;
    });
  }

  // No exception may pass through libarchive.
  la_ssize_t guarded(const auto& step) {
    try {
      return static_cast<la_ssize_t>(step());
    } catch (...) {
      failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  la_ssize_t check(la_ssize_t outcome) {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (outcome < ARCHIVE_WARN || outcome == ARCHIVE_RETRY) {
      throw Error{Code::internal, "the workspace's archive is broken"};
    }
    return outcome;
  }

  Source& source_;
  Sink& sink_;
  std::exception_ptr failure_;
  std::array<char, 65536> received_{};
  std::array<char, 65536> data_{};
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(),
                                                                 archive_read_free};
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(),
                                                                  archive_write_free};
};

}  // namespace

const std::string* ArchiveFilter::holder_of(std::string_view path) const {
  const auto holder =
      std::ranges::find_if(left_out_, [&](const std::string& top) { return lies_in(path, top); });
  return holder != left_out_.end() ? &*holder : nullptr;
}

std::string ArchiveFilter::filter_receipt(std::string_view receipt) {
  std::string kept;
  for (std::size_t end = 0; (end = receipt.find('\0')) != std::string::npos;
       receipt.remove_prefix(end + 1)) {
    const std::string_view line = receipt.substr(0, end);
    if (const std::string_view path = line.substr(line.find(' ') + 1); holder_of(path) != nullptr) {
      unmatched_.emplace(path);
    } else {
      kept += receipt.substr(0, end + 1);
    }
  }
  return kept;
}

void ArchiveFilter::filter_tar(Source& source, Sink& sink) {
  TarRelay relay{source, sink};
  while (archive_entry* entry = relay.next()) {
    const char* name = archive_entry_pathname(entry);
    const std::string path =
        (fs::path{name != nullptr ? name : ""} / "").lexically_normal().parent_path();
    if (holder_of(path) == nullptr) {
      relay.pass_on(entry);
    } else if (relay.is_same(entry, fs::path{workspace_} / path)) {
      unmatched_.erase(path);
    } else {
      unmatched_.insert(path);
    }
  }
}

std::set<std::string> ArchiveFilter::differing() const {
  std::set<std::string> tops;
  for (const std::string& path : unmatched_) {
    tops.insert(*holder_of(path));
  }
  return tops;
}

}  // namespace envhost::docker
