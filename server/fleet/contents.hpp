// The files that a new environment starts with.
#pragma once

#include <envhost/operations/forks.hpp>

#include "server/fleet/served_environment.hpp"

namespace envhost::host::service {

// A folder of the host's, a stream kept in a nameless file, or nothing.
class Contents {
 public:
  Contents() = default;
  explicit Contents(fs::path folder) : folder_{std::move(folder)} {}

  // These two keep their stream in `scratch`.
  static Contents of_workspace(Environment& source, const Offer& destination,
                               const fs::path& scratch, int cancel_fd);
  static Contents of_checkpoint(Environment& source, const std::string& id, const fs::path& scratch,
                                int cancel_fd);

  // For a workspace's contents that are to outlast it. `folder` exists.
  void keep_in(const fs::path& folder, int cancel_fd) const;
  static Contents kept_in(const fs::path& folder);

  // It is copied before the environment opens.
  [[nodiscard]] const std::optional<fs::path>& folder() const { return folder_; }
  // Gives an open environment the stream, if there is one. Safe from many threads.
  void pour_into(Environment& environment, int cancel_fd) const;

  [[nodiscard]] const std::optional<ExportCheckpoint::Result>& checkpoint() const {
    return checkpoint_;
  }

 private:
  Result record(Environment& source, Call call, const fs::path& scratch);

  std::optional<fs::path> folder_;
  Fd stream_;
  std::optional<ExportCheckpoint::Result> checkpoint_;
};

}  // namespace envhost::host::service
