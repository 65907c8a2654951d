#include "guest/session.hpp"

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
  return variables;
}

// Looked up once, not for each command. Empty if there is no such program.
std::string find_program(const std::string& name, const std::string& search_path) {
  if (name.find('/') != std::string::npos) {
    return ::access(name.c_str(), X_OK) == 0 ? name : std::string{};
  }
  const std::string folders = search_path + ":/bin:/usr/bin:";
  for (std::size_t at = 0, end = 0; (end = folders.find(':', at)) != std::string::npos;
       at = end + 1) {
    std::string candidate = folders.substr(at, end - at) + '/' + name;
    if (folders[at] == '/' && ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
  }
  return {};
}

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
      shell{choose_shell(configuration.shell, inherited_env.at("PATH"))} {}

}  // namespace envhost::guest
