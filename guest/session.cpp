#include "guest/session.hpp"

#include "guest/process/find_program.hpp"

namespace envhost::guest {
namespace {

StringMap own_environment() {
  StringMap variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  variables.try_emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  // A container's user may have no passwd entry, and then gets a home that it cannot write to.
  if (variables["HOME"].empty() || variables["HOME"] == "/") {
    variables["HOME"] = "/tmp";
  }
  return variables;
}

// Looked up once, not for each command.
std::string choose_shell(const std::optional<std::string>& wanted, const std::string& search_path) {
  std::string shell = find_program(wanted.value_or("bash"), search_path);
  if (shell.empty() && wanted) {
    throw Error{Code::not_found, "the shell " + in_quotes(*wanted) +
                                     " is not installed here; change the setting `shell`"};
  }
  return shell.empty() ? find_program("sh", search_path) : shell;
}

}  // namespace

Session::Session(Machine& shared, const wire::Configure& configuration)
    : machine{shared},
      accounts{configuration.user, configuration.allow_users},
      workspace{configuration, accounts.usual()},
      inherited_env{own_environment()},
      configured_env{configuration.env},
      shell{choose_shell(configuration.shell, inherited_env.at("PATH") + ":/bin:/usr/bin")},
      memory_bytes{configuration.memory_bytes},
      max_processes{configuration.max_processes},
      ephemeral{configuration.ephemeral},
      place{configuration.place},
      sandbox{configuration.sandbox} {}

}  // namespace envhost::guest
