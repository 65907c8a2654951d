#include "guest/process/shell_copy.hpp"

#include <sys/mman.h>

#include <envhost/streams.hpp>

#include "guest/guest_state.hpp"
#include "guest/process/unattended.hpp"
#include "guest/session.hpp"
#include "text/shell_quoted.hpp"

namespace envhost::guest {
namespace {

static_assert(first_extra_fd == 7, "the commands below name descriptor 7");

// Bash keeps some variables up to date itself, and those must not be set. The zero bytes set the
// state apart from whatever the shell's background children print meanwhile.
constexpr const char* print_state = R"sh(( set +eux; __state=$(PWD=$(pwd); echo "umask $(umask)"
if [ -n "$BASH_VERSION" ]; then
  echo 'shopt -s extglob expand_aliases'
  compgen -v | while IFS= read -r __name; do
    case $__name in
      (BASH|BASH[_OP]*|COMP_*|DIRSTACK|EPOCH*|EUID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS) ;;
      (PPID|RANDOM|SECONDS|SHELLOPTS|SRANDOM|UID|_|__name|__status|__last) ;;
      (*) declare -p "$__name" ;;
    esac
  done
  declare -f; declare -Fx; alias -p; shopt -po pipefail
else
  set; export -p
fi); printf '\0%s\0' "$__state" ) 2>/dev/null)sh";

std::string state_of_shell(const StartProcess& request, Scope& scope) {
  constexpr std::size_t most_bytes = 16 * limits::mib;
  ExecuteCommand print;
  print.command = print_state;
  print.shell_id = request.shell_id;
  print.timeout_ms = 10'000;
  std::string output;
  FunctionSink sink{[&](Channel channel, std::string_view bytes) {
    output += channel == Channel::data && output.size() < most_bytes ? bytes : "";
  }};
  scope.session.state.shells.run(print, scope, sink);
  const std::size_t start = output.find('\0') + 1;
  const std::size_t end = output.find('\0', start);
  if (start == 0 || end == std::string::npos) {
    throw Error{Code::unavailable,
                "the lasting shell did not give its variables; leave shellId out"};
  }
  return output.substr(start, end - start);
}

// With a terminal, the process gets back the editor and pager that the shell was kept from.
std::string attended_variables(const Scope& scope) {
  std::string script;
  for (const auto& [name, value] : unattended_variables()) {
    const auto inherited = scope.session.inherited_env.find(name);
    script += "[ \"$" + name + "\" != " + shell_quoted(value) + " ] || ";
    script += inherited != scope.session.inherited_env.end()
                  ? "export " + shell_quoted(name + '=' + inherited->second) + '\n'
                  : "unset " + name + '\n';
  }
  return script;
}

}  // namespace

Fd script_in_copy_of_shell(const StartProcess& request, Scope& scope) {
  check_command_line(request);
  std::string text = "exec 7<&-\n" + state_of_shell(request, scope) + '\n';
  text += "cd " + (request.cwd ? shell_quoted(directory_for(request, scope)) : "\"$PWD\"");
  text += " || exit\n";
  if (request.pty) {
    text += attended_variables(scope) + "export TERM=xterm-256color\n";
  }
  for (const auto& [name, value] : request.env) {
    text += "export " + shell_quoted(name + '=' += value) + '\n';
  }
  text += request.command ? "eval " + shell_quoted(' ' + *request.command) : "exec";
  for (const std::string& word : request.argv.value_or(std::vector<std::string>{})) {
    text += ' ' + shell_quoted(word);
  }
  Fd script = Fd::checked(::memfd_create("script", MFD_CLOEXEC), "cannot start a process");
  write_all(script.get(), text + '\n');
  return script;
}

void run_script_instead(Launch& launch, const Fd& script, const Scope& scope) {
  launch.argv = {shell_for(scope), "-c", ". /proc/self/fd/7"};
  launch.fds.push_back(script.get());
  // The script sets each variable, and one that the shell has unset must stay so.
  launch.environment.clear();
}

}  // namespace envhost::guest
