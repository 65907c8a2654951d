// The store's records: one checksummed line each, for all sessions, oldest first.
//
// It is read from its end, and only as far as needed, so a long history costs a start nothing.
#pragma once

#include <functional>
#include <set>

#include "store/disk.hpp"
#include "store/file_version.hpp"
#include "store/record.hpp"

namespace envhost::checkpoint {

inline constexpr const char* log_file = "envhost-log";

std::string log_line(Record& record);

// Holds no more than two records in memory. Use it only under the store's lock.
class Log {
 public:
  explicit Log(fs::path store) : store_{std::move(store)} {}

  // Until the next use, which reads nothing again if nobody has written.
  void close() { file_.reset(); }

  const std::optional<Record>& newest();
  const std::optional<Record>& head(const std::string& site);
  std::int64_t next_sequence() { return newest() ? newest()->sequence + 1 : 1; }

  // Gives the record its number.
  void append(Record& record, bool sync);
  // Goes from the newest to the oldest while `visit` returns true. Damaged lines are passed over.
  void for_each(const std::function<bool(Record&)>& visit);
  void keep_only(const std::set<std::int64_t>& sequences);

 private:
  struct Version {
    FileVersion file;
    // Two prunings within a tick of the clock can bring back the same inode at the same size.
    std::uint64_t first_checksum = 0;

    bool operator==(const Version&) const = default;
  };

  [[nodiscard]] std::optional<Version> version_on_disk() const;
  void open();

  fs::path store_;
  Fd file_;
  std::optional<Version> known_;  // what the members below were read from
  std::optional<Record> newest_;
  std::optional<std::string> head_site_;
  std::optional<Record> head_;
};

}  // namespace envhost::checkpoint
