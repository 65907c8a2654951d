#include "store/log.hpp"

#include <cstdio>

#include "store/pack.hpp"

namespace envhost::checkpoint {
namespace {

constexpr const char* file_name = "envhost-log";
constexpr std::size_t checksum_size = 9;  // eight digits and a space

std::string checksum_of(std::string_view text) {
  std::array<char, checksum_size + 1> digits{};
  std::snprintf(digits.data(), digits.size(), "%08x ", crc32_of(text));
  return digits.data();
}

std::optional<Record> parse(std::string_view line) {
  if (line.size() <= checksum_size || !line.starts_with(checksum_of(line.substr(checksum_size)))) {
    return {};
  }
  try {
    return from_object<Record>(parse_object(line.substr(checksum_size)));
  } catch (const Error&) {
    return {};  // damaged all the same, and it must not shut the whole store
  }
}

// Where the first record that is not before `sequence` starts, and its number.
std::pair<std::size_t, std::int64_t> first_from(std::string_view log, std::int64_t sequence) {
  for (std::size_t at = 0, end = 0; (end = log.find('\n', at)) != std::string::npos; at = end + 1) {
    if (const auto record = parse(log.substr(at, end - at));
        record && record->sequence >= sequence) {
      return {at, record->sequence};
    }
  }
  return {log.size(), sequence};
}

}  // namespace

std::optional<Log::Version> Log::version_on_disk() const {
  const std::optional<FileVersion> file = FileVersion::of(file_.get());
  std::uint64_t first_checksum = 0;
  if (!file || ::pread(file_.get(), &first_checksum, sizeof first_checksum, 0) < 0) {
    return {};
  }
  return Version{*file, first_checksum};
}

void Log::catch_up() {
  file_ = open_file(store_ / file_name, O_RDWR | O_CREAT | O_APPEND);
  if (known_ && known_ == version_on_disk()) {
    return;
  }
  known_.reset();
  const MappedFile mapped{file_.get()};
  const std::string_view whole_lines = mapped.bytes().substr(0, mapped.bytes().rfind('\n') + 1);
  first_sequence_ = first_from(whole_lines, 1).second;
  if (whole_lines.size() < mapped.bytes().size() &&
      ::ftruncate(file_.get(), std::ssize(whole_lines)) != 0) {
    throw system_failure("cannot mend the checkpoint log");
  }
  const std::optional<Record> newest = find([](const Record&) { return true; });
  next_sequence_ = newest ? newest->sequence + 1 : first_sequence_;
  latest_ = find([this](const Record& record) { return record.session == session_; });
  known_ = version_on_disk();
}

void Log::append(Record& record, bool sync) {
  record.sequence = next_sequence_;
  record.session = session_;
  const std::string text = to_text(to_object(record));
  const std::string line = checksum_of(text) + text + '\n';
  const bool was_known = std::exchange(known_, std::nullopt).has_value();
  write_all(file_.get(), line, "cannot write to the checkpoint store");
  if (sync) {
    sync_to_disk(file_.get());
  }
  if (was_known) {
    known_ = version_on_disk();
  }
  ++next_sequence_;
  latest_ = record;
}

void Log::for_each(const std::function<bool(Record&)>& visit) const {
  const MappedFile mapped{file_.get()};
  for (std::string_view rest = mapped.bytes(); !rest.empty();) {
    rest.remove_suffix(1);
    const std::size_t start = rest.rfind('\n') + 1;
    if (std::optional<Record> record = parse(rest.substr(start)); record && !visit(*record)) {
      return;
    }
    rest = rest.substr(0, start);
  }
}

std::optional<Record> Log::find(const std::function<bool(const Record&)>& wanted) const {
  std::optional<Record> found;
  for_each([&](Record& record) {
    if (wanted(record)) {
      found = std::move(record);
    }
    return !found;
  });
  return found;
}

void Log::drop_before(std::int64_t sequence) {
  if (sequence > first_sequence_) {
    const MappedFile mapped{file_.get()};
    replace_file(store_, file_name,
                 mapped.bytes().substr(first_from(mapped.bytes(), sequence).first));
    known_.reset();
    catch_up();
  }
}

}  // namespace envhost::checkpoint
