// Owners for libarchive's objects.
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <envhost/error.hpp>
#include <memory>
#include <optional>

namespace envhost::guest {

using ArchiveEntry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

class ArchiveHandle {
 public:
  explicit ArchiveHandle(archive* made) : archive_{made, archive_free} {}

  [[nodiscard]] archive* get() const { return archive_.get(); }

  // For callbacks, since no exception may pass through libarchive. -1 if `work` throws.
  template <class Work>
  la_ssize_t guarded(const Work& work) noexcept {
    try {
      return static_cast<la_ssize_t>(work());
    } catch (...) {
      stream_failure_ = current_error();
      return -1;
    }
  }

  // Warnings pass: they are about names in another character set, which stay bytes here.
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

}  // namespace envhost::guest
