#include "store/log.hpp"

#include <sys/stat.h>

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
  return from_object<Record>(parse_object(line.substr(checksum_size)));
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

void Log::catch_up() {
  struct stat status{};
  if (file_ && ::fstat(file_.get(), &status) == 0 && status.st_nlink > 0 &&
      status.st_size == size_) {
    return;
  }
  size_ = -1;
  file_ = open_file(store_ / file_name, O_RDWR | O_CREAT | O_APPEND);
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
  size_ = std::ssize(whole_lines);
}

void Log::append(Record& record, bool sync) {
  record.sequence = next_sequence_;
  record.session = session_;
  const std::string text = to_text(to_object(record));
  const std::string line = checksum_of(text) + text + '\n';
  const std::int64_t start = std::exchange(size_, -1);
  write_all(file_.get(), line, "cannot write to the checkpoint store");
  if (sync) {
    sync_to_disk(file_.get());
  }
  size_ = start + std::ssize(line);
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
    size_ = -1;
    catch_up();
  }
}

}  // namespace envhost::checkpoint
