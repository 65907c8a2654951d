#include "container/site.hpp"

#include <envhost/stable_hash.hpp>

#include "container/direct_socket.hpp"
#include "engine/exec_stream.hpp"

namespace envhost::docker {
namespace {

// Long enough for an engine to restart. After that, the host is taken for dead.
constexpr int orphan_seconds = 120;

}  // namespace

std::string user_for_shared_files(Engine& engine, int cancel_fd) {
  if (::geteuid() == 0 || engine.is_rootless(cancel_fd)) {
    return "0:0";
  }
  return std::to_string(::geteuid()) + ':' + std::to_string(::getegid());
}

std::unique_ptr<link::Transport> attach_to_guest(const Surroundings& around, const Place& place,
                                                 int cancel_fd) {
  // A guest that stays is found again by its environment, if that lasts, or else by its session.
  // The path holds the guest's version, and the container's id keeps apart containers that share
  // the host's network, and so its socket names.
  const bool lasts = around.outlives_host();
  const bool by_session = lasts && !around.setup.lasting;
  const std::string name =
      stable_hash(place.container.id() + place.guest_path + place.guest_user +
                  (by_session ? around.setup.session : around.setup.environment_id));
  std::vector<std::string> argv{place.guest_path, "attach", name,
                                std::to_string(lasts ? 0 : orphan_seconds)};
  std::optional<DirectSocket> direct;
  try {
    if (place.socket_folder) {
      direct.emplace(*place.socket_folder);
      argv.insert(argv.end(), {direct->path_inside(), direct->token()});
    }
  } catch (const Error& error) {
    around.setup.log(LogLevel::info, std::string{"using the engine's relay: "} + error.what());
  }
  auto exec = start_exec(around.engine, place.container.id(), argv, place.guest_user, cancel_fd);
  return direct ? direct->choose(std::move(exec), cancel_fd) : std::move(exec);
}

}  // namespace envhost::docker
