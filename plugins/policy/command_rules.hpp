// Checks commands against deny_commands and allow_commands.
#pragma once

#include "shell_reader.hpp"

namespace envhost::policy {

class CommandRules {
 public:
  // Throws invalid_argument for a pattern that is not one plain command.
  CommandRules(const std::vector<std::string>& denied,
               const std::optional<std::vector<std::string>>& allowed);

  [[nodiscard]] bool is_empty() const { return denied_.empty() && !has_allow_list_; }

  // Both throw permission_denied.
  void check_text(std::string_view text) const;
  void check_argv(const std::vector<std::string>& argv) const;

  struct Pattern {
    std::string text;
    Command words;
  };

 private:
  // Throws for what is denied, and keeps the first reason why something is not allowed.
  void check_nested(ParsedScript script, int depth, std::optional<std::string>& refusal) const;
  [[nodiscard]] std::optional<std::string> refusal_of(const Command& command,
                                                      bool is_transparent) const;
  void check(ParsedScript script) const;

  std::vector<Pattern> denied_;
  std::vector<Pattern> allowed_;
  bool has_allow_list_;
};

}  // namespace envhost::policy
