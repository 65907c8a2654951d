// A checkpoint log that holds the input between two good records, and again as a torn end.
#include <sys/mman.h>

#include "harness.hpp"
#include "store/log.hpp"
#include "store/object_format.hpp"
#include "text/random_id.hpp"

namespace envhost::fuzz {
namespace {

namespace fs = std::filesystem;
using checkpoint::Log;
using checkpoint::Record;

// A folder whose log is in memory.
struct Store {
  Store() {
    fs::create_directory(folder);
    fs::create_symlink("/proc/self/fd/" + std::to_string(log.get()), folder / "envhost-log");
  }
  ~Store() { fs::remove_all(folder); }

  void add(std::string_view bytes) const {
    ::lseek(log.get(), 0, SEEK_END);
    write_all(log.get(), bytes);
  }

  fs::path folder = fs::temp_directory_path() / ("envhost-fuzz-" + random_id());
  Fd log = Fd::checked(::memfd_create("log", MFD_CLOEXEC), "cannot make a file");
};

void append(const Store& store, std::string_view summary) {
  Log log{store.folder};
  Record record;
  record.summary = summary;
  log.append(record, false);
}

// The newest first.
std::vector<Record> records_in(const Store& store) {
  std::vector<Record> records;
  Log log{store.folder};
  log.for_each([&](Record& record) {
    records.push_back(record);
    return true;
  });
  return records;
}

void survive_damage(const Store& store, std::string_view damage) {
  append(store, "before");
  store.add(std::string{damage} + '\n');
  append(store, "after");
  store.add(damage.substr(0, damage.find('\n')));
  append(store, damage);

  const std::vector<Record> records = records_in(store);
  require(
      records.size() >= 3 && records.back().summary == "before" && records[1].summary == "after",
      "damage costs no good record");
  std::string summary{damage};
  utf8::repair(summary);
  require(records[0].summary == summary, "any text can be recorded");
  require(records[0].sequence == records[1].sequence + 1, "numbers go on after a torn end");
}

// Chance seldom gets a checksum right.
void read_with_checksum(const Store& store, std::string_view line) {
  std::array<char, 10> checksum{};
  std::snprintf(checksum.data(), checksum.size(), "%08x ", checkpoint::crc32_of(line));
  store.add(checksum.data() + std::string{line} + '\n');
  for (const Record& record : records_in(store)) {
    require(record.commit_id() == checkpoint::ObjectId{} || record.commit_id().hex() == record.id,
            "an id is read exactly or not at all");
  }
}

}  // namespace

void test(std::string_view input) {
  static const Store store;
  require(::ftruncate(store.log.get(), 0) == 0, "the log can be emptied");
  survive_damage(store, input.substr(0, 20'000));
  require(::ftruncate(store.log.get(), 0) == 0, "the log can be emptied");
  read_with_checksum(store, input.substr(0, input.find('\n')));
}

}  // namespace envhost::fuzz
