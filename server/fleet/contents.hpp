// The files that a new environment starts with.
#pragma once

#include <envhost/operations/forks.hpp>

#include "server/fleet/served_environment.hpp"

namespace envhost::server {

// Holds a folder on the host, a stream in an unlinked file, or nothing.
class Contents {
 public:
  Contents() = default;
  explicit Contents(fs::path folder) : folder_{std::move(folder)} {}

  // Both keep their stream in the folder `scratch`.
  static Contents of_workspace(Environment& source, const CatalogueEntry& destination,
                               const fs::path& scratch, int cancel_fd);
  static Contents of_checkpoint(Environment& source, const std::string& id, const fs::path& scratch,
                                int cancel_fd);

  // Lets the forks' stores share what the source's holds, if it has one. A failure costs only disk.
  void share_store_of(Environment& source, int cancel_fd);

  // Notes where commands saw these files. `folder` is where they lie on the host, if they do.
  void come_from(std::string path, const std::optional<fs::path>& folder);
  void come_from(Environment& source, int cancel_fd);
  [[nodiscard]] const wire::ResolveOptions& origin() const { return origin_; }

  // Saves the contents in an existing folder, so that they outlast their workspace.
  void save_to(const fs::path& folder, int cancel_fd) const;
  static Contents load_from(const fs::path& folder);

  // The caller copies this folder before the environment opens.
  [[nodiscard]] const std::optional<fs::path>& folder() const { return folder_; }
  // Gives an open environment the stream and the store's base, if there are any. Safe from many
  // threads.
  void import_into(Environment& environment, int cancel_fd) const;

  [[nodiscard]] const std::optional<ExportCheckpoint::Result>& checkpoint() const {
    return checkpoint_;
  }

 private:
  Result record(Environment& source, Call call, const fs::path& scratch);

  std::optional<fs::path> folder_;
  Fd stream_;
  std::optional<ExportCheckpoint::Result> checkpoint_;
  std::optional<StoreBase> base_;
  wire::ResolveOptions origin_;
};

// Brings what has changed in `fork` since it began into `target`, as one step of that one's.
Restored merge_fork(Environment& target, Environment& fork, const std::string& name,
                    const RestoreOptions& options, int cancel_fd);

// The arguments for set_network_rules that keep a fork's network as narrow as its source's. On
// another pipeline only the source's limit carries over. Throws if that pipeline cannot enforce it.
json::object network_for_fork(Environment& source, const CatalogueEntry& from,
                              const CatalogueEntry& to);

}  // namespace envhost::server
