#include "host/cli/client_variables.hpp"

#include <unistd.h>

#include <envhost/fields.hpp>
#include <envhost/variable.hpp>
#include <fstream>

namespace envhost::host::cli {

void restore_stripped_variables() {
  constexpr std::array names{"ENVHOST_CONFIG",   "ENVHOST_STATE_DIR", "ENVHOST_PLUGIN_PATH",
                             "XDG_CONFIG_HOME",  "XDG_STATE_HOME",    "XDG_RUNTIME_DIR",
                             "DOCKER_HOST",      "DOCKER_CONTEXT",    "DOCKER_CONFIG",
                             "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "KUBECONFIG"};
  // A client that passes this on strips nothing.
  if (variable("XDG_CONFIG_HOME")) {
    return;
  }
  StringMap parents;
  std::ifstream entries{"/proc/" + std::to_string(::getppid()) + "/environ"};
  for (std::string entry; std::getline(entries, entry, '\0');) {
    const std::size_t equals = entry.find('=');
    parents.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  if (variable("HOME") != parents["HOME"]) {
    return;
  }
  for (const char* name : names) {
    if (const auto found = parents.find(name); found != parents.end()) {
      ::setenv(name, found->second.c_str(), /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
    }
  }
}

}  // namespace envhost::host::cli
