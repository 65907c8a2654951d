// The variables that keep a command with no terminal from waiting for a person: in an editor, a
// pager or a prompt for a password. They override inherited ones, and yield to those of the
// settings and of the call.
#pragma once

#include <envhost/fields.hpp>

namespace envhost::guest {

inline const StringMap& unattended_variables() {
  // Git's variables override `git -c core.editor=...` too, so they defer to that if it is given.
  static const auto git_editor = [](const std::string& key, const std::string& otherwise) {
    return "e=$(git config --show-scope " + key +
           "); case $e in command*) e=${e#command?};; *) e=" + otherwise +
           R"(;; esac; sh -c "$e \"\$@\"" editor)";
  };
  // An editor that succeeds lets a rebase or merge keep its message. An empty one aborts a commit.
  static const StringMap variables{
      {"EDITOR", "true"},
      {"VISUAL", "true"},
      {"GIT_EDITOR",
       git_editor("core.editor", "${VISUAL#true}; e=${e:+$VISUAL}; e=${e:-${EDITOR:-true}}")},
      {"GIT_SEQUENCE_EDITOR", git_editor("sequence.editor", "${GIT_EDITOR:-true}")},
      {"PAGER", "cat"},
      {"GIT_PAGER", "cat"},
      {"GIT_TERMINAL_PROMPT", "0"},
      {"GIT_ASKPASS", ""},
      {"GCM_INTERACTIVE", "never"},
      {"SSH_ASKPASS_REQUIRE", "never"},
      {"SUDO_ASKPASS", ""},
      {"DEBIAN_FRONTEND", "noninteractive"}};
  return variables;
}

}  // namespace envhost::guest
