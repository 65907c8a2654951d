// Keeps a confined program from leaving settings in the project that an agent, an editor or git
// would later obey outside the sandbox.
//
// Read-only mounts would stop a `git checkout` halfway, and cannot cover a file that does not exist
// yet. So the settings are copied at the start, and put back at the end. Runs that overlap share
// one copy, since the later one could take what the earlier one planted for the user's own.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>
#include <set>

#include "host/agents/needs.hpp"

namespace envhost::host::agents {

class ProjectGuard {
 public:
  // The copy lies in `folder`.
  ProjectGuard(std::filesystem::path workspace, std::filesystem::path folder);

  // Whether a run ended with no call of set_aside(), as in a power cut. Ask before watch().
  [[nodiscard]] bool was_abandoned() const;
  // The program starts at `start`, from the workspace.
  void watch(const std::filesystem::path& start);
  // Renames what is new or changed, and puts back what was there. Returns the new names.
  [[nodiscard]] StringMap set_aside() const;
  // Takes back set_aside(), for a user who wants the changes.
  void keep(const StringMap& renamed) const;
  // Deletes the copy, unless another run needs it.
  void finish();
  // The one descriptor that it keeps open.
  [[nodiscard]] int lock() const { return running_.get(); }

 private:
  [[nodiscard]] Fd take_turn() const;
  [[nodiscard]] std::set<std::string> watched() const;
  [[nodiscard]] std::filesystem::path entry_of(const std::filesystem::path& name) const;
  void save(const std::filesystem::path& entry) const;

  std::filesystem::path workspace_;
  std::filesystem::path folder_;
  std::filesystem::path saved_ = folder_ / "saved";
  Fd running_;  // each run holds a shared lock on it
};

}  // namespace envhost::host::agents
