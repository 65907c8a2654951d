#include "stream/launch.hpp"

#include <envhost/stable_hash.hpp>
#include <set>
#include <sstream>

#include "cloud/envd.hpp"
#include "link/guest_file.hpp"
#include "link/transport.hpp"
#include "stream/relay_transport.hpp"
#include "text/random_id.hpp"

namespace envhost::e2b {
namespace {

using Kind = ProcessEvent::Kind;

// Only root can write here, which stock templates do not promise for /usr/local.
inline constexpr std::string_view root_folder = "/var/lib/envhost";

struct ProbeResult {
  std::string architecture;
  bool is_root = false;
  std::string user;              // the default user: a name, or else uid:gid
  std::string private_folder;    // the default user's folder, for when root is refused
  std::set<std::string> guests;  // the guests that are installed in either folder
};

constexpr std::size_t max_output_bytes = 64 * limits::kib;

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

// envd never resends lost output, so the script runs again if its stream breaks.
std::string output_of_script(Envd& envd, int cancel_fd) {
  for (Backoff backoff{link::stall_ms / 4};;) {
    std::string output;
    const auto collect = [&](const ProcessEvent& event) {
      if (event.kind == Kind::output) {
        output += event.bytes.substr(0, max_output_bytes - output.size());
      }
    };
    try {
      envd.start({probe_script, {std::string{root_folder}}}, collect, cancel_fd);
      return output;
    } catch (const StreamBroken& broken) {
      if (!backoff.wait(cancel_fd, broken.retry_after_ms())) {
        throw;
      }
    }
  }
}

// Runs one command that finds all that is needed to start the guest in a sandbox.
ProbeResult probe(Envd& envd, int cancel_fd) {
  ProbeResult found;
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

// The guest gets its name only when it is whole, so a broken upload is never run. The subshell
// leaves the environment as the template has it, since commands inherit that.
constexpr const char* script = R"sh(
(
  PATH=/usr/bin:/bin:$PATH folder=${1%/*}
  [ -d "$folder" ] || mkdir -p -m 700 "$folder" || exit
  if [ -L "$folder" ] || [ ! -O "$folder" ]; then
    echo "$folder belongs to another user" >&2
    exit 1
  fi
  # A second run of this script may be beside this one.
  if [ -f "$2" ]; then chmod 755 "$2" && mv -f "$2" "$1" || [ -x "$1" ]; fi
) && exec "$1" relay "$3" "$4"
)sh";

struct InstallPaths {
  std::string user;
  std::string guest_path;
  std::string upload_path;
};

}  // namespace

LaunchedGuest launch_guest(const std::shared_ptr<Envd>& envd, const LaunchOptions& options,
                           const Setup& setup, int cancel_fd) {
  const ProbeResult found = probe(*envd, cancel_fd);
  const link::GuestFile guest =
      link::read_guest_file(setup.guest_dir, found.architecture, "template");
  const auto start_in = [&](const InstallPaths& paths) {
    if (!found.guests.contains(paths.guest_path)) {
      envd->upload(paths.upload_path, guest.bytes, paths.user, cancel_fd);
    }
    const std::string name = stable_hash(envd->sandbox_id() + paths.guest_path + options.owner);
    return std::make_unique<RelayTransport>(
        envd,
        Script{script,
               {paths.guest_path, paths.upload_path, name, std::to_string(options.orphan_seconds)},
               paths.user,
               /*has_input=*/true},
        cancel_fd);
  };

  const std::string upload = "/envhost-upload-" + random_id(24);
  const InstallPaths as_root{found.is_root ? "" : "root",
                             std::string{root_folder} + '/' + guest.name,
                             std::string{root_folder} + upload};
  const InstallPaths as_user{"", found.private_folder + '/' + guest.name, "/tmp" + upload};
  const bool was_refused =
      found.guests.contains(as_user.guest_path) && !found.guests.contains(as_root.guest_path);
  try {
    if (!was_refused) {
      return {start_in(as_root), found.is_root ? std::nullopt : std::optional{found.user}};
    }
  } catch (const Error& error) {
    if (error.code() == Code::cancelled || error.code() == Code::unavailable ||
        error.code() == Code::busy) {
      throw;
    }
    setup.log(LogLevel::info,
              "running the guest from " + found.private_folder + ", since " + error.what());
  }
  return {start_in(as_user), std::nullopt};
}

}  // namespace envhost::e2b
