// An outline of the commands and options, from which the man page and completion scripts are made.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envhost::host::cli {

struct OptionOutline {
  std::vector<std::string> names;  // with their dashes, the short one first
  std::string placeholder;         // empty for a flag
  std::string about;
  bool is_global = false;
};

struct CommandOutline {
  std::string name;
  std::string summary;
  std::string usage;
  std::string examples;
  std::vector<OptionOutline> options;
};

struct Outline {
  CommandOutline program;
  std::vector<CommandOutline> commands;
};

// envhost(1), in roff.
std::string manual_page(const Outline& outline);
// For bash, zsh or fish. Throws Error for another shell.
std::string completion_script(const Outline& outline, std::string_view shell);

}  // namespace envhost::host::cli
