#include "store/log.hpp"

#include <cstdio>

#include "store/object_format.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t checksum_size = 9;  // eight digits and a space
// A walk through the log holds no more of it in memory than this many lines.
constexpr std::size_t lines_held = 512;

std::string checksum_of(std::string_view text) {
  std::array<char, checksum_size + 1> digits{};
  std::snprintf(digits.data(), digits.size(), "%08x ", crc32_of(text));
  return digits.data();
}

std::optional<Record> parse_line(std::string_view line) {
  if (line.size() <= checksum_size || !line.starts_with(checksum_of(line.substr(checksum_size)))) {
    return {};
  }
  try {
    return from_object<Record>(parse_object(line.substr(checksum_size)));
  } catch (const Error&) {
    return {};  // damaged all the same, and it must not shut the whole store
  }
}

}  // namespace

std::string log_line(Record& record) {
  const std::string text = to_text(to_object(record));
  return checksum_of(text) + text + '\n';
}

std::optional<Log::Version> Log::version_on_disk() const {
  const std::optional<FileVersion> file = FileVersion::of(file_.get());
  std::uint64_t first_checksum = 0;
  if (!file || ::pread(file_.get(), &first_checksum, sizeof first_checksum, 0) < 0) {
    return {};
  }
  return Version{*file, first_checksum};
}

// Notices what other hosts have written, and cuts off a record that a crash left unfinished.
void Log::open() {
  if (file_) {
    return;
  }
  file_ = open_file(store_ / log_file, O_RDWR | O_CREAT | O_APPEND);
  if (known_ && known_ == version_on_disk()) {
    return;
  }
  known_.reset();
  newest_.reset();
  head_site_.reset();
  const MappedFile mapped{file_.get()};
  const std::size_t whole_lines = mapped.bytes().rfind('\n') + 1;
  if (whole_lines < mapped.bytes().size() &&
      ::ftruncate(file_.get(), static_cast<off_t>(whole_lines)) != 0) {
    file_.reset();
    throw system_failure("cannot mend the checkpoint log");
  }
  for_each([this](Record& record) {
    newest_ = std::move(record);
    return false;
  });
  known_ = version_on_disk();
}

const std::optional<Record>& Log::newest() {
  open();
  return newest_;
}

const std::optional<Record>& Log::head(const std::string& site) {
  open();
  if (head_site_ != site) {
    head_.reset();
    for_each([&](Record& record) {
      if (record.site() == site) {
        head_ = std::move(record);
      }
      return !head_;
    });
    head_site_ = site;
  }
  return head_;
}

void Log::append(Record& record, bool sync) {
  record.sequence = next_sequence();
  try {
    write_to_store(file_.get(), log_line(record));
    if (sync) {
      sync_to_disk(file_.get());
    }
  } catch (const Error&) {
    known_.reset();
    close();
    throw;
  }
  known_ = version_on_disk();
  head_site_ = record.site();
  newest_ = head_ = record;
}

void Log::for_each(const std::function<bool(Record&)>& visit) {
  open();
  const MappedFile mapped{file_.get()};
  std::size_t count = 0;
  for (std::string_view rest = mapped.bytes(); !rest.empty();) {
    if (++count % lines_held == 0) {
      mapped.release();
    }
    rest.remove_suffix(1);
    const std::size_t start = rest.rfind('\n') + 1;
    if (std::optional<Record> record = parse_line(rest.substr(start)); record && !visit(*record)) {
      return;
    }
    rest = rest.substr(0, start);
  }
}

void Log::keep_only(const std::set<std::int64_t>& sequences) {
  open();
  const MappedFile mapped{file_.get()};
  NewFile file{store_};
  std::string kept;
  std::size_t count = 0;
  for (std::string_view rest = mapped.bytes(); !rest.empty();) {
    if (++count % lines_held == 0) {
      mapped.release();
      write_to_store(file.fd(), kept);
      kept.clear();
    }
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (const std::optional<Record> record = parse_line(line);
        record && sequences.contains(record->sequence)) {
      kept.append(line) += '\n';
    }
  }
  write_to_store(file.fd(), kept);
  known_.reset();
  close();
  replace_file(std::move(file), store_ / log_file);
}

}  // namespace envhost::checkpoint
