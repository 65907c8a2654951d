#include "stream/probe.hpp"

#include <sstream>

#include "link/guest_file.hpp"
#include "link/transport.hpp"

namespace envhost::e2b {
namespace {

using Kind = ProcessEvent::Kind;

constexpr std::size_t most_output = 64 * limits::kib;

constexpr const char* probe_script = R"sh(
PATH=/usr/bin:/bin:$PATH
uid=$(id -u)
echo "machine $(uname -m)"
echo "uid $uid"
echo "user $(id -un 2>/dev/null)"
echo "gid $(id -g)"
for guest in "$1"/guest-* /tmp/envhost-"$uid"/guest-*; do
  if [ -x "$guest" ]; then echo "guest $guest"; fi
done
)sh";

// Lost output is never sent again, so a cut means another run.
std::string output_of_script(Envd& envd, int cancel_fd) {
  for (Backoff backoff{link::stall_ms / 4};;) {
    std::string output;
    const auto collect = [&](const ProcessEvent& event) {
      if (event.kind == Kind::output) {
        output += event.bytes.substr(0, most_output - output.size());
      }
    };
    try {
      envd.start({probe_script, {std::string{root_folder}}}, collect, cancel_fd);
      return output;
    } catch (const Cut& cut) {
      if (!backoff.wait(cancel_fd, cut.retry_after_ms())) {
        throw;
      }
    }
  }
}

}  // namespace

Probe probe(Envd& envd, int cancel_fd) {
  Probe found;
  StringMap facts;
  std::istringstream lines{output_of_script(envd, cancel_fd)};
  for (std::string line; std::getline(lines, line);) {
    const std::string key = line.substr(0, line.find(' '));
    facts[key] = line.substr(std::min(key.size() + 1, line.size()));
    if (key == "guest") {
      found.guests.insert(facts[key]);
    }
  }
  if (facts["machine"].empty() || facts["uid"].empty()) {
    throw Error{Code::unsupported,
                "the sandbox lacks /bin/sh, id or uname; use a template that has them"};
  }
  found.architecture = link::architecture_named(facts["machine"]);
  found.is_root = facts["uid"] == "0";
  const bool has_name = !facts["user"].empty() && facts["user"] != facts["uid"];
  found.user = has_name ? facts["user"] : facts["uid"] + ':' + facts["gid"];
  found.private_folder = "/tmp/envhost-" + facts["uid"];
  return found;
}

}  // namespace envhost::e2b
