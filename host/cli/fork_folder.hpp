// A lasting fork of a workspace, which lies in the state folder.
#pragma once

#include <envhost/fd.hpp>
#include <envhost/operations/checkpoints.hpp>

#include "host/cli/invocation.hpp"

namespace envhost::host::cli {

// The choice with its workspace named: the chosen one, or the repository around this folder.
PipelineChoice with_fork_source(PipelineChoice choice);

class ForkFolder {
 public:
  // `source` comes from with_fork_source(). Throws invalid_argument for a name that is not allowed.
  ForkFolder(PipelineChoice source, std::string name);
  static std::vector<ForkFolder> all_of(const PipelineChoice& source);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path files() const { return path_ / name_; }
  // It has the id of the fork's first checkpoint, and is written last.
  [[nodiscard]] std::filesystem::path base_file() const { return path_ / ".base"; }

  // Each user of a fork holds a shared lock. Making or dropping one takes it alone. Throws busy.
  [[nodiscard]] Fd lock(bool is_alone) const;
  // Throws not_found if the fork is missing, or was never finished.
  [[nodiscard]] std::string base() const;

  // From a checkpoint, or else from the present. Throws conflict if the fork exists.
  void make(const Globals& globals, const std::optional<std::string>& checkpoint) const;
  // `source` has its source's history open. With `from_start`, earlier merges do not count.
  Restored merge_into(Invocation& source, const RestoreOptions& options,
                      bool from_start = false) const;
  // The caller holds the lock alone.
  void erase() const;

  // For commands, which see the fork at its source's path.
  [[nodiscard]] Pipeline pipeline() const;
  // For its checkpoints alone.
  [[nodiscard]] Pipeline history() const;

 private:
  void fill(Invocation& source, const std::optional<std::string>& checkpoint) const;
  // It has the identity of the source's folder, which tells it from a later one at the same path.
  [[nodiscard]] std::filesystem::path source_file() const { return path_ / ".source"; }
  void check_source() const;
  [[nodiscard]] PipelineChoice own_choice() const;
  [[nodiscard]] Pipeline with_own_store(Pipeline pipeline) const;
  [[nodiscard]] Error missing() const;

  PipelineChoice source_;
  std::string name_;
  std::filesystem::path path_;
};

}  // namespace envhost::host::cli
