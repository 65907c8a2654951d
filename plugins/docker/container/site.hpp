// The container that an environment works in: one of its own, or a Compose service's.
#pragma once

#include "container/guest_program.hpp"
#include "engine/container.hpp"
#include "settings.hpp"

namespace envhost::docker {

// What both kinds are made from. All of it outlives them.
struct Surroundings {
  const Setup& setup;
  const Settings& settings;
  Engine& engine;

  // The container and its guest go on when this process ends.
  [[nodiscard]] bool outlives_host() const { return setup.lasting || !settings.auto_remove; }
};

// A running container with the guest in it, and how to start that.
struct Place {
  Container container;
  std::string guest_path;
  std::string guest_user;  // empty for the container's own
  wire::Configure configuration;
  std::optional<std::string> socket_folder{};  // of the host's, for a DirectSocket
};

// No two of its functions are called at once.
class Site {
 public:
  virtual ~Site() = default;

  // Makes or starts whatever is missing.
  virtual Place bring_up(const Call& call) = 0;
  // Stops, and perhaps removes, only what is envhost's to stop.
  virtual void take_down(const Call& call, bool remove) = 0;
  // Pauses it until the next bring_up, if it runs. False if that is not envhost's to do.
  virtual bool freeze(const Call& /*call*/) { return false; }
  // Removes it when a lasting environment is deleted, so its files do not matter.
  virtual void discard() { take_down({}, /*remove=*/true); }
  // Whether the host's workspace folder holds the live files, and no others.
  [[nodiscard]] virtual bool mounts_workspace() const { return false; }
  // Whether a container runs that is not owned, where an earlier host may have left a guest.
  [[nodiscard]] virtual bool may_hold_old_guest() const { return false; }
  // False if take_down would leave the container running, so that the guest must be ended itself.
  [[nodiscard]] virtual bool owns_container() const = 0;
};

// The user for a container that shares the host's folder, so that its files belong to the host's.
std::string user_for_shared_files(Engine& engine, int cancel_fd);

// Opens a stream to the guest there, starting it if it does not run.
std::unique_ptr<link::Transport> attach_to_guest(const Surroundings& around, const Place& place,
                                                 int cancel_fd);

}  // namespace envhost::docker
