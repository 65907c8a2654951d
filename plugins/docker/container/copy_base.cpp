#include "container/copy_base.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "git/merge_text.hpp"
#include "paths/real_path.hpp"
#include "paths/replace_file.hpp"

namespace envhost::docker {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t largest_text = limits::mib;
constexpr std::int64_t largest_base = 256 * limits::mib;
// The base of a container that was lost is never asked for again.
constexpr std::chrono::days longest_kept{30};

using TarReader = std::unique_ptr<archive, decltype(&archive_read_free)>;

// A name in another encoding than the locale's gives a warning.
bool has_next(archive* tar, archive_entry*& entry) {
  const int outcome = archive_read_next_header(tar, &entry);
  return outcome == ARCHIVE_OK || outcome == ARCHIVE_WARN;
}

// Visits the small files outside the folders that tools fill.
void for_each_text(archive* tar,
                   const std::function<void(archive_entry*, const std::string&)>& visit) {
  for (archive_entry* entry = nullptr; has_next(tar, entry);) {
    const char* name = archive_entry_pathname(entry);
    const auto is_of_tools = [](const fs::path& part) {
      return part == ".git" || part == "node_modules" || part == "site-packages";
    };
    if (name == nullptr || archive_entry_size(entry) == 0 ||
        archive_entry_size(entry) > largest_text ||
        std::ranges::any_of(fs::path{name}, is_of_tools)) {
      continue;
    }
    std::string text(static_cast<std::size_t>(archive_entry_size(entry)), '\0');
    if (archive_read_data(tar, text.data(), text.size()) == std::ssize(text) &&
        text.find('\0') == std::string::npos) {
      visit(entry, text);
    }
  }
}

std::optional<std::string> small_file(const fs::path& path) {
  std::error_code missing;
  const Fd file{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  return file && real_path(path) == path && fs::file_size(path, missing) <= largest_text
             ? std::optional{read_all(file.get(), 2 * largest_text)}
             : std::nullopt;
}

}  // namespace

CopyBase::CopyBase(const Setup& setup, const std::string& container)
    : setup_{setup}, file_{fs::path{setup.state_dir} / "copied" / (container + ".tar")} {}

void CopyBase::keep(Source& tar) const {
  std::error_code ignored;
  fs::create_directories(file_.parent_path(), ignored);
  fs::permissions(file_.parent_path(), fs::perms::owner_all, ignored);
  for (const fs::directory_entry& old : fs::directory_iterator{file_.parent_path(), ignored}) {
    if (old.last_write_time(ignored) < fs::file_time_type::clock::now() - longest_kept) {
      fs::remove(old, ignored);
    }
  }
  struct Input {
    Source& source;
    std::array<char, 65536> buffer{};
  } input{tar};
  const auto receive = [](archive*, void* opaque, const void** bytes) -> la_ssize_t {
    auto& from = *static_cast<Input*>(opaque);
    *bytes = from.buffer.data();
    try {
      return static_cast<la_ssize_t>(from.source.read(from.buffer));
    } catch (...) {
      return ARCHIVE_FATAL;
    }
  };
  const TarReader reader{archive_read_new(), archive_read_free};
  const TarReader writer{archive_write_new(), archive_write_free};
  archive_read_support_format_tar(reader.get());
  archive_write_set_format_gnutar(writer.get());
  std::int64_t room = largest_base;
  if (archive_write_open_filename(writer.get(), file_.c_str()) == ARCHIVE_OK &&
      archive_read_open(reader.get(), &input, nullptr, receive, nullptr) == ARCHIVE_OK) {
    for_each_text(reader.get(), [&](archive_entry* entry, const std::string& text) {
      room -= std::ssize(text);
      if (room >= 0 && archive_write_header(writer.get(), entry) >= ARCHIVE_WARN) {
        archive_write_data(writer.get(), text.data(), text.size());
      }
    });
  }
  while (tar.read(input.buffer) != 0) {
  }
}

std::int64_t CopyBase::join(const StringMap& copies) const {
  const TarReader reader{archive_read_new(), archive_read_free};
  archive_read_support_format_tar(reader.get());
  if (copies.empty() ||
      archive_read_open_filename(reader.get(), file_.c_str(), 65536) != ARCHIVE_OK) {
    return 0;
  }
  std::int64_t joined = 0;
  const fs::path top = real_path(setup_.workspace);
  for_each_text(reader.get(), [&](archive_entry* entry, const std::string& base) {
    const fs::path path = (top / archive_entry_pathname(entry)).lexically_normal();
    const auto copy = copies.find(path);
    try {
      const auto ours = copy != copies.end() ? small_file(path) : std::nullopt;
      const auto theirs = ours ? small_file(copy->second) : std::nullopt;
      if (const auto text = ours && theirs ? merge_text(base, *ours, *theirs) : std::nullopt;
          text && fs::status(path).permissions() == fs::status(copy->second).permissions()) {
        replace_file(path, *text);
        fs::remove(copy->second);
        ++joined;
      }
    } catch (const std::exception& error) {
      setup_.log(LogLevel::warning, std::string{"cannot join two versions: "} + error.what());
    }
  });
  return joined;
}

void CopyBase::discard() const { ::unlink(file_.c_str()); }

}  // namespace envhost::docker
