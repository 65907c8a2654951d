// The files that a new environment starts with.
#pragma once

#include <envhost/operations/forks.hpp>

#include "server/fleet/served_environment.hpp"
#include "wire/machine.hpp"
#include "wire/restarts.hpp"

namespace envhost::server {

// Holds a folder on the host, a stream in an unlinked file, or nothing.
class Contents {
 public:
  Contents() = default;
  explicit Contents(fs::path folder) : folder_{std::move(folder)} {}

  struct Request {
    const CatalogueEntry& destination;
    const fs::path& scratch;  // a folder for whatever is kept meanwhile
    std::optional<std::string> checkpoint{};
    int cancel_fd = -1;
  };
  // The whole machine comes along only within one pipeline, whose machines start alike.
  static Contents of(const ServedEnvironment::Use& source, const Request& request);

  // Notes where commands saw these files. `folder` is where they lie on the host, if they do.
  void come_from(std::string path, const std::optional<fs::path>& folder);
  [[nodiscard]] const wire::ResolveOptions& origin() const { return origin_; }

  // Saves the contents in an existing folder, so that they outlast their workspace.
  void save_to(const fs::path& folder, int cancel_fd) const;
  static Contents load_from(const fs::path& folder);

  // The caller copies this folder before the environment opens.
  [[nodiscard]] const std::optional<fs::path>& folder() const { return folder_; }
  // Gives an open environment the stream and the store's base, if there are any. Safe from many
  // threads.
  void import_into(Environment& environment, int cancel_fd) const;

  [[nodiscard]] bool has_machine() const { return machine_ != nullptr; }
  [[nodiscard]] const std::optional<ExportCheckpoint::Result>& checkpoint() const {
    return checkpoint_;
  }

 private:
  Result record(Environment& source, Call call, const fs::path& scratch);
  bool take_machine(Environment& source, const Request& request);
  void take_workspace(Environment& source, const Request& request);
  void come_from(Environment& source, int cancel_fd);
  void import_stream(Environment& environment, const Call& cause) const;

  std::optional<fs::path> folder_;
  Fd stream_;
  bool is_archive_ = true;                   // otherwise the stream is a checkpoint's records
  std::shared_ptr<const fs::path> machine_;  // the store of save_machine
  std::optional<ExportCheckpoint::Result> checkpoint_;
  std::optional<StoreBase> base_;
  wire::ResolveOptions origin_;
  std::optional<fs::path> original_folder_;
};

// Brings what has changed in `fork` since it began into `target`, as one step of that one's.
Restored merge_fork(Environment& target, Environment& fork, const std::string& name,
                    const RestoreOptions& options, int cancel_fd);

// Empty for an environment that is not running, or whose backend cannot tell.
wire::ListRestarts::Result processes_of(const ServedEnvironment::Use& source, int cancel_fd);

// The arguments for set_network_rules that keep a fork's network as narrow as its source's. On
// another pipeline only the source's limit carries over. Throws if that pipeline cannot enforce it.
json::object network_for_fork(Environment& source, const CatalogueEntry& from,
                              const CatalogueEntry& to);

}  // namespace envhost::server
