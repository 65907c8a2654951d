// Keeps a confined program from leaving settings in the project that an agent, an editor or git
// would later obey outside the sandbox.
//
// What exists is read-only. What does not cannot be mounted, so the folder of each agent that the
// user has is made empty for the time. Anything else that appears is renamed at the end.
#pragma once

#include <envhost/fd.hpp>

#include "host/agents/needs.hpp"

namespace envhost::host::agents {

class ProjectGuard {
 public:
  // The program starts at `start`, from the workspace. `running` is null for a program that is no
  // known agent.
  ProjectGuard(std::filesystem::path workspace, const std::filesystem::path& start,
               const Needs* running);
  ProjectGuard(const ProjectGuard&) = delete;
  ProjectGuard& operator=(const ProjectGuard&) = delete;
  ~ProjectGuard();

  [[nodiscard]] const Texts& read_only() const { return read_only_; }
  // Call it once the program has ended. Returns the new name of each path that it renamed.
  [[nodiscard]] StringMap set_aside() const;

 private:
  void guard(std::string name, bool makes_folder);

  std::filesystem::path workspace_;
  Texts read_only_;
  Texts made_;
  std::vector<Fd> held_;  // so that no new folder gets a watched one's inode
  StringMap watched_;     // each path that is not read-only, and what it led to at the start
};

}  // namespace envhost::host::agents
