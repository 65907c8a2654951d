// The [policy] table.
#pragma once

#include <envhost/fields.hpp>

namespace envhost::policy {

struct Settings {
  bool read_only = false;
  std::vector<std::string> deny_operations;
  std::vector<std::string> deny_paths;
  std::vector<std::string> deny_commands;
  std::optional<std::vector<std::string>> allow_commands;

  void fields(auto& field) {
    field.optional("read_only", read_only, "Refuse all that could change files, commands too.");
    field.optional("deny_operations", deny_operations, "Names of operations, with globs.");
    field.optional("deny_paths", deny_paths, "Lines as in a .gitignore, or absolute paths.");
    field.optional("deny_commands", deny_commands,
                   "How refused commands start, like \"git push\".");
    field.optional("allow_commands", allow_commands, "If given, all other commands are refused.");
  }
};

}  // namespace envhost::policy
