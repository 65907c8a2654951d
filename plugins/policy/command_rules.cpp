#include "command_rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <envhost/error.hpp>

#include "wrappers.hpp"

namespace envhost::policy {
namespace {

using Pattern = CommandRules::Pattern;

constexpr std::size_t longest_text = std::size_t{1} << 20;

std::vector<Pattern> compile(const std::vector<std::string>& texts, const char* key) {
  std::vector<Pattern> patterns;
  for (const std::string& text : texts) {
    Reading reading = read_shell_text(text);
    if (reading.doubt || reading.commands.size() != 1 ||
        text.find_first_of("<>") != std::string::npos) {
      throw Error{Code::invalid_argument,
                  std::string{key} + ": " + in_quotes(text) +
                      " is not the start of one command; write words like \"git push\", with no "
                      "pipe, list or redirection"};
    }
    patterns.push_back({text, std::move(reading.commands[0])});
  }
  return patterns;
}

bool fits(const std::string& glob, const std::string& text, int flags = 0) {
  if (glob.find_first_of("*?[") == std::string::npos) {
    return glob == text;
  }
  return ::fnmatch(glob.c_str(), text.c_str(), flags) == 0;
}

// With `unknown_fits`, whether it could deny the command once that is expanded.
bool denies(const Pattern& pattern, const Command& command, bool unknown_fits) {
  const std::string& wanted = pattern.words[0].text;
  const std::string& program = command[0].text;
  const bool is_program = wanted.find('/') == std::string::npos
                              ? fits(wanted, std::string{base_name(program)})
                              : fits(wanted, program) || base_name(wanted) == base_name(program);
  for (std::size_t at = 1; is_program && at < pattern.words.size(); ++at) {
    if (at < command.size() && unknown_fits && !command[at].is_known) {
      return true;
    }
    if (at >= command.size() || !fits(pattern.words[at].text, command[at].text)) {
      return false;
    }
  }
  return is_program;
}

bool allows(const Pattern& pattern, const Command& command) {
  if (command.size() < pattern.words.size() ||
      !fits(pattern.words[0].text, command[0].text, FNM_PATHNAME | FNM_PERIOD)) {
    return false;
  }
  for (std::size_t at = 1; at < pattern.words.size(); ++at) {
    const std::string& wanted = pattern.words[at].text;
    if (command[at].is_known ? !fits(wanted, command[at].text)
                             : wanted != "*" && wanted != command[at].text) {
      return false;
    }
  }
  return true;
}

// No further than a rule looked: later arguments may be secret, and errors are logged.
std::string start_of(const Command& command, std::size_t words) {
  std::string text = command[0].text;
  for (std::size_t at = 1; at < std::min(words, command.size()); ++at) {
    text.append(1, ' ').append(command[at].text);
  }
  return in_quotes(command.size() > words ? text + " ..." : text);
}

std::string not_understood(const std::string& why) {
  return "[policy] allow_commands refuses what it cannot understand: " + why +
         "; write the command out plainly";
}

}  // namespace

CommandRules::CommandRules(const std::vector<std::string>& denied,
                           const std::optional<std::vector<std::string>>& allowed)
    : denied_{compile(denied, "deny_commands")},
      allowed_{compile(allowed.value_or(std::vector<std::string>{}), "allow_commands")},
      has_allow_list_{allowed.has_value()} {}

void CommandRules::check_text(std::string_view text) const {
  if (text.size() > longest_text) {
    throw Error{Code::too_large, "the command is over 1 MiB; write it to a file and run that"};
  }
  check(read_shell_text(text));
}

void CommandRules::check_argv(const std::vector<std::string>& argv) const {
  Reading reading;
  for (const std::string& word : argv) {
    reading.commands.resize(1);
    reading.commands[0].push_back({word});
  }
  check(std::move(reading));
}

void CommandRules::check(Reading reading) const {
  std::optional<std::string> objection;
  judge(std::move(reading), 0, objection);
  if (objection) {
    throw Error{Code::permission_denied, *objection};
  }
}

void CommandRules::judge(Reading reading, int depth, std::optional<std::string>& objection) const {
  if (has_allow_list_ && reading.doubt && !objection) {
    objection = not_understood(*reading.doubt);
  }
  for (Command& command : reading.commands) {
    for (const Pattern& pattern : denied_) {
      if (denies(pattern, command, /*unknown_fits=*/false)) {
        throw Error{Code::permission_denied,
                    start_of(command, pattern.words.size()) + " is denied by the rule " +
                        in_quotes(pattern.text) + " of [policy] deny_commands"};
      }
    }
    std::optional<Wrapped> wrapped = depth < deepest_nesting
                                         ? unwrap(command, depth + 1)
                                         : Wrapped{{.doubt = "it is nested too deeply"}, true};
    if (has_allow_list_ && !objection) {
      objection = objection_to(command, wrapped && wrapped->is_transparent);
    }
    if (wrapped) {
      command = Command{};  // or each level would hold its own copy of the words
      judge(std::move(wrapped->inner), depth + 1, objection);
    }
  }
}

std::optional<std::string> CommandRules::objection_to(const Command& command,
                                                      bool is_transparent) const {
  if (!command[0].is_known) {
    return not_understood("a program's name is known only once it is expanded");
  }
  for (const Pattern& pattern : denied_) {
    if (denies(pattern, command, /*unknown_fits=*/true)) {
      return not_understood(start_of(command, 1) + " may expand to the denied " +
                            in_quotes(pattern.text));
    }
  }
  if (is_transparent || std::ranges::any_of(allowed_, [&](const Pattern& pattern) {
        return allows(pattern, command);
      })) {
    return {};
  }
  std::string listed;
  for (const Pattern& pattern : allowed_) {
    listed.append(listed.empty() ? "" : ", ").append(pattern.text);
  }
  return start_of(command, 1) + " fits no rule of [policy] allow_commands, which has " +
         in_quotes(listed);
}

}  // namespace envhost::policy
