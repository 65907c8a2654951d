// The folder that stands in for an agent's own under `envhost run`.
//
// The agent's real folder holds hooks, servers and shell snapshots that later run unconfined, so it
// is never writable inside. Settings are copied in. Only two things come back: a renewed login, and
// lines that were added to this project's transcripts.
#pragma once

#include "host/agents/needs.hpp"
#include "host/agents/private_folder.hpp"

namespace envhost::host::agents {

class AgentHome {
 public:
  // `place` is for this run alone, and lasts until the next. Commands must not be running in it.
  AgentHome(const Needs& needs, std::filesystem::path place, std::filesystem::path workspace,
            const std::filesystem::path& cwd);

  [[nodiscard]] const std::filesystem::path& path() const { return home_.path(); }
  // The user's folders that it links to.
  [[nodiscard]] const Texts& shown() const { return shown_; }
  [[nodiscard]] StringMap variables() const;

  // A token that one side has renewed no longer works for the other, so call this often.
  void share_login();
  // Call it once the agent has ended. False if something could not be copied back.
  bool finish();

 private:
  [[nodiscard]] std::filesystem::path inside(const std::string& name) const;
  void copy_settings();
  bool carry_transcripts_out();
  [[nodiscard]] bool is_new(const std::filesystem::path& file) const;
  void carry_transcripts_in();
  [[nodiscard]] bool is_of_this_project(int file) const;

  const Needs& needs_;
  std::filesystem::path place_;
  std::filesystem::path workspace_;
  PrivateFolder home_;
  std::string transcripts_;
  Texts shown_;
};

}  // namespace envhost::host::agents
