#include "stream/launch.hpp"

#include <envhost/stable_hash.hpp>

#include "link/guest_file.hpp"
#include "stream/probe.hpp"
#include "stream/relay_transport.hpp"
#include "text/random_id.hpp"

namespace envhost::e2b {
namespace {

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

struct Home {
  std::string user;
  std::string guest_path;
  std::string upload_path;
};

}  // namespace

Launched launch_guest(const std::shared_ptr<Envd>& envd, const Launch& launch, const Setup& setup,
                      int cancel_fd) {
  const Probe found = probe(*envd, cancel_fd);
  const link::GuestFile guest =
      link::read_guest_file(setup.guest_dir, found.architecture, "template");
  const auto start_in = [&](const Home& home) {
    if (!found.guests.contains(home.guest_path)) {
      envd->upload(home.upload_path, guest.bytes, home.user, cancel_fd);
    }
    const std::string name = stable_hash(envd->sandbox_id() + home.guest_path + launch.owner);
    return std::make_unique<RelayTransport>(
        envd,
        Script{script,
               {home.guest_path, home.upload_path, name, std::to_string(launch.orphan_seconds)},
               home.user,
               /*has_input=*/true},
        cancel_fd);
  };

  const std::string upload = "/envhost-upload-" + random_id(24);
  const Home roots{found.is_root ? "" : "root", std::string{root_folder} + '/' + guest.name,
                   std::string{root_folder} + upload};
  const Home users{"", found.private_folder + '/' + guest.name, "/tmp" + upload};
  const bool was_refused =
      found.guests.contains(users.guest_path) && !found.guests.contains(roots.guest_path);
  try {
    if (!was_refused) {
      return {start_in(roots), found.is_root ? std::nullopt : std::optional{found.user}};
    }
  } catch (const Error& error) {
    if (error.code() == Code::cancelled || error.code() == Code::unavailable ||
        error.code() == Code::busy) {
      throw;
    }
    setup.log(LogLevel::info,
              "running the guest from " + found.private_folder + ", since " + error.what());
  }
  return {start_in(users), std::nullopt};
}

}  // namespace envhost::e2b
