#include <envhost/error.hpp>

#include "host/cli/outline.hpp"
#include "host/core/spelling.hpp"

namespace envhost::host::cli {
namespace {

std::string backslashed(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    escaped += special.find(letter) != std::string_view::npos ? "\\" : "";
    escaped += letter;
  }
  return escaped;
}

// Fish has no use for backquotes, and would keep a backslash before one.
std::string word(std::string_view text) { return '"' + backslashed(text, "\\\"$`") + '"'; }
std::string fish_word(std::string_view text) { return '"' + backslashed(text, "\\\"$") + '"'; }

bool takes_path(const OptionOutline& option) {
  return option.placeholder == "FILE" || option.placeholder == "DIR";
}

// Bash splits --name=value into three words. With no reply, it offers files.
constexpr const char* bash_body = R"sh(
_envhost() {
  local command='' options valued commands index word
  _envhost_words ''
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if [[ $word == -- ]]; then
      return
    elif [[ " $valued " == *" $word "* ]]; then
      [[ ${COMP_WORDS[++index]} != = ]] || ((++index))
      ((index < COMP_CWORD)) || return 0
    elif [[ -z $command && $word != -* ]]; then
      command=$word
      _envhost_words "$command"
    fi
  done
  word=${COMP_WORDS[COMP_CWORD]}
  if [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
  elif [[ -z $command ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
  fi
}
complete -o default -F _envhost envhost
)sh";

std::string bash_case(const std::string& pattern, const CommandOutline& command) {
  Names all;
  Names valued;
  for (const OptionOutline& option : command.options) {
    all.push_back(joined(option.names, " "));
    if (!option.placeholder.empty()) {
      valued.push_back(all.back());
    }
  }
  return "    " + pattern + ") options=" + word(joined(all, " ")) +
         " valued=" + word(joined(valued, " ")) + " ;;\n";
}

std::string for_bash(const Outline& outline) {
  Names names;
  std::string cases;
  for (const CommandOutline& command : outline.commands) {
    names.push_back(command.name);
    cases += bash_case(command.name, command);
  }
  return "_envhost_words() {\n  commands=" + word(joined(names, " ")) + "\n  case $1 in\n" + cases +
         bash_case("*", outline.program) + "  esac\n}\n" + bash_body;
}

std::string zsh_arguments(const CommandOutline& command) {
  std::string text = "_arguments -S";
  for (const OptionOutline& option : command.options) {
    for (const std::string& name : option.names) {
      const std::string about = '[' + backslashed(option.about, "[]\\") + ']';
      const std::string value = (name.starts_with("--") ? "=" : "+") + about + ':' +
                                backslashed(option.placeholder, ":") +
                                (takes_path(option) ? ":_files" : ": ");
      text += " \\\n      " + word('*' + name + (option.placeholder.empty() ? about : value));
    }
  }
  return text;
}

std::string for_zsh(const Outline& outline) {
  std::string names;
  std::string cases;
  for (const CommandOutline& command : outline.commands) {
    names += "    " + word(command.name + ':' + command.summary) + '\n';
    cases += "    words:" + command.name + ") " + zsh_arguments(command) + " '*:word:_files' ;;\n";
  }
  return "#compdef envhost\n_envhost() {\n  local context state state_descr line\n"
         "  local -A opt_args\n  local -a known=(\n" +
         names + "  )\n  " + zsh_arguments(outline.program) +
         " ':command:->command' '*::word:->words' && return\n"
         "  case $state:$words[1] in\n    command:*) _describe command known ;;\n" +
         cases +
         "  esac\n}\n"
         "# Loaded from fpath, or sourced.\n"
         "if [[ $funcstack[1] == _envhost ]]; then _envhost; else compdef _envhost envhost; fi\n";
}

std::string fish_option(const std::string& condition, const OptionOutline& option) {
  std::string line =
      "complete -c envhost" + (option.is_global ? "" : " -n " + fish_word(condition));
  for (const std::string& name : option.names) {
    line += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
  }
  if (!option.placeholder.empty()) {
    line += takes_path(option) ? " -r -F" : " -x";
  }
  return line + " -d " + fish_word(option.about) + '\n';
}

std::string for_fish(const Outline& outline) {
  const std::string no_command = "not __fish_seen_subcommand_from $__envhost_commands";
  std::string names;
  std::string lines;
  for (const OptionOutline& option : outline.program.options) {
    lines += fish_option(no_command, option);
  }
  for (const CommandOutline& command : outline.commands) {
    names += ' ' + command.name;
    lines += "complete -c envhost -f -n " + fish_word(no_command) + " -a " + command.name + " -d " +
             fish_word(command.summary) + '\n';
    for (const OptionOutline& option : command.options) {
      if (!option.is_global) {
        lines += fish_option("__fish_seen_subcommand_from " + command.name, option);
      }
    }
  }
  return "set -g __envhost_commands" + names + '\n' + lines;
}

}  // namespace

std::string completion_script(const Outline& outline, std::string_view shell) {
  for (const auto& [name, write] :
       {std::pair{"bash", &for_bash}, {"zsh", &for_zsh}, {"fish", &for_fish}}) {
    if (shell == name) {
      return write(outline);
    }
  }
  throw Error{Code::invalid_argument,
              "there is no completion for " + in_quotes(shell) + "; use bash, zsh or fish"};
}

}  // namespace envhost::host::cli
