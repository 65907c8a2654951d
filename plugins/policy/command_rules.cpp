#include "command_rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <envhost/error.hpp>
#include <span>

#include "shell_reader.hpp"

namespace envhost::policy {
namespace {

struct Wrapped {
  ParsedScript inner;
  // The wrapper does nothing that allow_commands would need to list.
  bool is_transparent = false;
};

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A program that runs another command, like env, sudo or xargs.
struct Wrapper {
  std::string_view name;
  std::string_view short_with_value{};
  std::string_view long_with_value{};  // each after a space
  std::size_t operands = 0;            // before the command
  bool changes_user = false;
};

constexpr std::array wrappers{
    Wrapper{"builtin"},
    Wrapper{"busybox"},
    Wrapper{"command"},
    Wrapper{"doas", "aCu", "", 0, true},
    Wrapper{"env", "aCSu", " argv0 chdir split-string unset"},
    Wrapper{"exec", "a"},
    Wrapper{"ionice", "cn", " class classdata"},
    Wrapper{"nice", "n", " adjustment"},
    Wrapper{"nohup"},
    Wrapper{"setsid"},
    Wrapper{"stdbuf", "eio", " error input output"},
    Wrapper{"sudo", "CDghpRrTtUu",
            " chdir chroot close-from command-timeout group host other-user prompt role type user",
            0, true},
    Wrapper{"time", "fo", " format output"},
    Wrapper{"timeout", "ks", " kill-after signal", 1},
    Wrapper{"xargs", "adEILnPs",
            " arg-file delimiter max-args max-chars max-procs process-slot-var"},
};

constexpr std::array shells{"ash", "bash", "dash", "ksh", "sh", "zsh"};

using Words = std::span<const Word>;

bool all_known(Words words) { return std::ranges::all_of(words, &Word::is_known); }

ParsedScript read_joined(Words words, int depth) {
  std::string text;
  for (const Word& word : words) {
    text.append(word.text).append(1, ' ');
  }
  text.resize(text.size() - (text.empty() ? 0 : 1));
  ParsedScript script = read_shell_text(text, depth);
  if (!all_known(words)) {
    script.note_uncertainty("text that is run as commands is known only once it is expanded");
  }
  return script;
}

std::optional<ParsedScript> script_of_shell(Words words, int depth) {
  bool has_script = false;
  std::size_t at = 0;
  for (; at < words.size() && words[at].text.find_first_of("-+") == 0; ++at) {
    const std::string& option = words[at].text;
    if (option.starts_with("--")) {
      at += option == "--rcfile" || option == "--init-file" ? 1 : 0;
    } else {
      has_script = has_script || option.find('c') != std::string_view::npos;
      at += option.find_first_of("oO") != std::string_view::npos ? 1 : 0;
    }
  }
  if (!has_script || at >= words.size()) {
    return {};
  }
  ParsedScript script = read_joined(words.subspan(at, 1), depth);
  if (!all_known(words.first(at))) {
    script.note_uncertainty("a shell's option is known only once it is expanded");
  }
  return script;
}

struct Option {
  char letter = 0;  // for a long option, its first letter
  std::string value;
};

// Consumes one option, and its value if it has one. The result is empty if it has none.
Option take_option(const Wrapper& wrapper, Words& words) {
  const std::string& text = words[0].text;
  words = words.subspan(1);
  Option option;
  if (text.starts_with("--")) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(2, equals - 2);
    if (equals != std::string_view::npos) {
      return {text[2], text.substr(equals + 1)};
    }
    option.letter =
        wrapper.long_with_value.find(' ' + name) != std::string_view::npos ? text[2] : '\0';
  } else if (const std::size_t at = text.find_first_of(wrapper.short_with_value);
             at != std::string_view::npos) {
    option = {text[at], text.substr(at + 1)};
  }
  if (option.letter != 0 && option.value.empty() && !words.empty()) {
    option.value = words[0].text;
    words = words.subspan(1);
  }
  return option;
}

// xargs puts what it reads in place of a marker, or else at the end.
void add_unknown_input(Command& command, const std::string& marker) {
  for (Word& word : command) {
    word.is_known = word.is_known && word.text.find(marker) == std::string_view::npos;
  }
  command.push_back({"$_", false});
}

std::optional<ParsedScript> command_of_wrapper(const Wrapper& wrapper, const Words all, int depth) {
  Words words = all;
  std::string marker = "{}";
  while (!words.empty() && words[0].text.starts_with('-')) {
    if (words[0].text == "--") {
      words = words.subspan(1);
      break;
    }
    if (wrapper.name == "command" && words[0].text.find_first_of("vV") != std::string_view::npos) {
      return {};  // it only looks the name up
    }
    const Option option = take_option(wrapper, words);
    if (wrapper.name == "env" && (option.letter == 'S' || option.letter == 's')) {
      Command split{{option.value}};
      split.insert(split.end(), words.begin(), words.end());
      ParsedScript script = read_joined(split, depth);
      script.note_uncertainty("env -S splits text by rules of its own");
      return script;
    }
    marker = option.letter == 'I' || option.letter == 'r' ? option.value.substr(0, 16) : marker;
  }
  words = words.subspan(std::min(wrapper.operands, words.size()));
  while ((wrapper.name == "env" || wrapper.name == "sudo" || wrapper.name == "time") &&
         !words.empty() && words[0].text.find('=') != std::string_view::npos) {
    words = words.subspan(1);
  }
  ParsedScript script;
  if (!all_known(all.first(all.size() - words.size()))) {
    script.note_uncertainty("a wrapper's option is known only once it is expanded");
  } else if (words.empty()) {
    return {};
  }
  if (!words.empty()) {
    Command& inner = script.commands.emplace_back(words.begin(), words.end());
    if (wrapper.name == "xargs") {
      add_unknown_input(inner, marker);
    }
  }
  return script;
}

// Returns the commands that `command` runs, if it is a wrapper. `depth` is their nesting depth.
std::optional<Wrapped> unwrap(const Command& command, int depth) {
  const std::string_view program = command[0].text;
  const std::string_view name = base_name(program);
  const Words arguments = Words{command}.subspan(1);
  const auto* wrapper = std::ranges::find(wrappers, name, &Wrapper::name);
  std::optional<ParsedScript> inner;
  if (wrapper != wrappers.end()) {
    inner = command_of_wrapper(*wrapper, arguments, depth);
  } else if (name == "trap" && arguments.size() >= 2) {
    inner = read_joined(arguments.subspan(arguments[0].text == "--" ? 1 : 0, 1), depth);
  } else if (name == "eval") {
    inner = read_joined(arguments, depth);
  } else if (std::ranges::find(shells, name) != shells.end()) {
    inner = script_of_shell(arguments, depth);
  }
  if (!inner) {
    return {};
  }
  // Only a wrapper from PATH or a system folder is transparent: any program could be named ./env.
  const std::string_view folder = program.substr(0, program.size() - name.size());
  return Wrapped{std::move(*inner),
                 (folder.empty() || folder == "/bin/" || folder == "/usr/bin/") &&
                     (wrapper == wrappers.end() || !wrapper->changes_user)};
}

using Pattern = CommandRules::Pattern;

constexpr std::size_t longest_text = std::size_t{1} << 20;

std::vector<Pattern> compile(const std::vector<std::string>& texts, const char* key) {
  std::vector<Pattern> patterns;
  for (const std::string& text : texts) {
    ParsedScript script = read_shell_text(text);
    if (script.uncertainty || script.commands.size() != 1 ||
        text.find_first_of("<>") != std::string::npos) {
      throw Error{Code::invalid_argument,
                  std::string{key} + ": " + in_quotes(text) +
                      " is not the start of one command; write words like \"git push\", with no "
                      "pipe, list or redirection"};
    }
    patterns.push_back({text, std::move(script.commands[0])});
  }
  return patterns;
}

bool glob_matches(const std::string& glob, const std::string& text, int flags = 0) {
  if (glob.find_first_of("*?[") == std::string::npos) {
    return glob == text;
  }
  return ::fnmatch(glob.c_str(), text.c_str(), flags) == 0;
}

// With `unknown_matches`, an argument that the shell would expand is assumed to match.
bool denies(const Pattern& pattern, const Command& command, bool unknown_matches) {
  const std::string& wanted = pattern.words[0].text;
  const std::string& program = command[0].text;
  const bool is_program =
      wanted.find('/') == std::string::npos
          ? glob_matches(wanted, std::string{base_name(program)})
          : glob_matches(wanted, program) || base_name(wanted) == base_name(program);
  for (std::size_t at = 1; is_program && at < pattern.words.size(); ++at) {
    if (at < command.size() && unknown_matches && !command[at].is_known) {
      return true;
    }
    if (at >= command.size() || !glob_matches(pattern.words[at].text, command[at].text)) {
      return false;
    }
  }
  return is_program;
}

bool allows(const Pattern& pattern, const Command& command) {
  if (command.size() < pattern.words.size() ||
      !glob_matches(pattern.words[0].text, command[0].text, FNM_PATHNAME | FNM_PERIOD)) {
    return false;
  }
  for (std::size_t at = 1; at < pattern.words.size(); ++at) {
    const std::string& wanted = pattern.words[at].text;
    if (command[at].is_known ? !glob_matches(wanted, command[at].text)
                             : wanted != "*" && wanted != command[at].text) {
      return false;
    }
  }
  return true;
}

// Quotes only the words that a rule looked at: later ones may be secret, and errors are logged.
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
  ParsedScript script;
  for (const std::string& word : argv) {
    script.commands.resize(1);
    script.commands[0].push_back({word});
  }
  check(std::move(script));
}

void CommandRules::check(ParsedScript script) const {
  std::optional<std::string> refusal;
  check_nested(std::move(script), 0, refusal);
  if (refusal) {
    throw Error{Code::permission_denied, *refusal};
  }
}

void CommandRules::check_nested(ParsedScript script, int depth,
                                std::optional<std::string>& refusal) const {
  if (has_allow_list_ && script.uncertainty && !refusal) {
    refusal = not_understood(*script.uncertainty);
  }
  for (Command& command : script.commands) {
    for (const Pattern& pattern : denied_) {
      if (denies(pattern, command, /*unknown_matches=*/false)) {
        throw Error{Code::permission_denied,
                    start_of(command, pattern.words.size()) + " is denied by the rule " +
                        in_quotes(pattern.text) + " of [policy] deny_commands"};
      }
    }
    std::optional<Wrapped> wrapped =
        depth < deepest_nesting ? unwrap(command, depth + 1)
                                : Wrapped{{.uncertainty = "it is nested too deeply"}, true};
    if (has_allow_list_ && !refusal) {
      refusal = refusal_of(command, wrapped && wrapped->is_transparent);
    }
    if (wrapped) {
      command = Command{};  // or each level would hold its own copy of the words
      check_nested(std::move(wrapped->inner), depth + 1, refusal);
    }
  }
}

std::optional<std::string> CommandRules::refusal_of(const Command& command,
                                                    bool is_transparent) const {
  if (!command[0].is_known) {
    return not_understood("a program's name is known only once it is expanded");
  }
  for (const Pattern& pattern : denied_) {
    if (denies(pattern, command, /*unknown_matches=*/true)) {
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
