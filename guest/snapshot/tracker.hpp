// Follows the workspace from one scan to the next, for one stream.
//
// Each scan reports the differences since the one before, so the caller must miss none. A token
// names the last scan that the caller has taken in. The scans that ride on a changing call
// (wire/change_report.hpp) may be overtaken by another scan, or their answer may be dropped, so
// their records are kept until the caller shows their token.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <mutex>

#include "wire/change_report.hpp"

namespace envhost::guest {

struct Scope;

// Safe from many threads.
class Tracker {
 public:
  Tracker();
  ~Tracker();

  // The result has no token if the request's is unknown.
  ScanWorkspace::Result scan(const ScanWorkspace& request, const Scope& scope);
  // Whether nothing has changed since the request's token.
  bool is_unchanged(const wire::ChangeRequest& request, const Scope& scope);
  wire::ChangeReport report(const wire::ChangeRequest& request, const Scope& scope);

  // These two spare the next scan from having the file read again.
  void note_read(const TreeRecord& record);
  void note_written(const std::string& path, std::uint64_t stamp);
  // Whether the last scan, if there was one, saw this very file.
  bool is_as_scanned(const std::string& path, const struct stat& status);
  // Whether this very file has been noted as written since the last scan.
  bool is_as_written(const std::string& path, const struct stat& status);
  // Whether a checkpoint holds the path, or has just been written to it.
  bool is_captured(const std::string& path);
  // Makes the next scan a full one.
  void distrust_watches();

 private:
  struct State;

  std::mutex mutex_;
  std::unique_ptr<State> state_;
};

}  // namespace envhost::guest
