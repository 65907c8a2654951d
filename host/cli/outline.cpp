#include "host/cli/outline.hpp"

#include <envhost/error.hpp>
#include <sstream>

#include "host/core/spelling.hpp"

namespace envhost::host::cli {
namespace {

constexpr const char* closing_sections = R"(.SH ENVIRONMENT
.TP
.B ENVHOST_CONFIG
The settings file, unless \-c names one.
.TP
.B ENVHOST_PLUGIN_PATH
More folders of plugins, separated by colons.
.TP
.B ENVHOST_STATE_DIR
Where checkpoints and other state are kept, in place of \(ti/.local/state/envhost.
.TP
.B ENVHOST_LOG
What goes to stderr: debug, info, warning, error or off.
.TP
.BR ENVHOST_SERVER ", " ENVHOST_ENVIRONMENT
The defaults of \-\-server and \-\-environment.
.TP
.B ENVHOST_TOKEN
A server's token, for it and for its clients.
.SH EXIT STATUS
0 on success, 1 if the operation failed, and 2 if the command line is wrong.
.B exec
and
.B shell
exit with the command's code, with 124 after a timeout, and with 125 if envhost itself failed.
.SH SEE ALSO
The pages in share/doc/envhost, under the prefix that envhost is installed in.
)";

// Escapes for roff, so that dashes and quotes can be pasted and a leading dot is not a request.
std::string roff_escaped(std::string_view line) {
  std::string text = line.starts_with('.') ? "\\&" : "";
  for (const char letter : line) {
    switch (letter) {
      case '\\':
        text += "\\e";
        break;
      case '-':
        text += "\\-";
        break;
      case '\'':
        text += "\\(aq";
        break;
      case '~':
        text += "\\(ti";
        break;
      default:
        text += letter;
    }
  }
  return text;
}

std::string verbatim(const std::string& block) {
  std::string text = ".PP\n.EX\n";
  std::istringstream lines{block};
  for (std::string line; std::getline(lines, line);) {
    text += roff_escaped(line) + '\n';
  }
  return text + ".EE\n";
}

std::string entry_of(const OptionOutline& option) {
  return ".TP\n\\fB" + roff_escaped(joined(option.names)) + "\\fR" +
         (option.placeholder.empty() ? "" : " \\fI" + roff_escaped(option.placeholder) + "\\fR") +
         '\n' + roff_escaped(option.about) + '\n';
}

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

// Bash splits --name=value into three words. If COMPREPLY stays empty, bash completes file names.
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

std::string manual_page(const Outline& outline) {
  std::string page = ".TH ENVHOST 1 \"\" \"envhost " ENVHOST_VERSION "\"\n";
  page += ".SH NAME\nenvhost \\- run commands and change files for an agent\n";
  page += ".SH SYNOPSIS\n" + roff_escaped(outline.program.usage) + '\n';
  page += ".SH DESCRIPTION\n" + roff_escaped(outline.program.summary) + '\n';
  page += verbatim(outline.program.examples) + ".SH OPTIONS\n";
  for (const OptionOutline& option : outline.program.options) {
    page += entry_of(option);
  }
  page += ".SH COMMANDS\n";
  for (const CommandOutline& command : outline.commands) {
    page += ".SS " + roff_escaped(command.usage) + '\n' + roff_escaped(command.summary) + '\n';
    for (const OptionOutline& option : command.options) {
      page += option.is_global ? "" : entry_of(option);
    }
    page += verbatim(command.examples);
  }
  return page + closing_sections;
}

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
