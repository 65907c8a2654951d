#include <sstream>

#include "host/cli/outline.hpp"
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

// Keeps dashes and quotes fit to be pasted, and a leading dot from being a request.
std::string in_roff(std::string_view line) {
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
    text += in_roff(line) + '\n';
  }
  return text + ".EE\n";
}

std::string entry_of(const OptionOutline& option) {
  return ".TP\n\\fB" + in_roff(joined(option.names)) + "\\fR" +
         (option.placeholder.empty() ? "" : " \\fI" + in_roff(option.placeholder) + "\\fR") + '\n' +
         in_roff(option.about) + '\n';
}

}  // namespace

std::string manual_page(const Outline& outline) {
  std::string page = ".TH ENVHOST 1 \"\" \"envhost " ENVHOST_VERSION "\"\n";
  page += ".SH NAME\nenvhost \\- run commands and change files for an agent\n";
  page += ".SH SYNOPSIS\n" + in_roff(outline.program.usage) + '\n';
  page += ".SH DESCRIPTION\n" + in_roff(outline.program.summary) + '\n';
  page += verbatim(outline.program.examples) + ".SH OPTIONS\n";
  for (const OptionOutline& option : outline.program.options) {
    page += entry_of(option);
  }
  page += ".SH COMMANDS\n";
  for (const CommandOutline& command : outline.commands) {
    page += ".SS " + in_roff(command.usage) + '\n' + in_roff(command.summary) + '\n';
    for (const OptionOutline& option : command.options) {
      page += option.is_global ? "" : entry_of(option);
    }
    page += verbatim(command.examples);
  }
  return page + closing_sections;
}

}  // namespace envhost::host::cli
