// The container that an environment works in, and the stream to the guest inside it. A provider
// supplies the container: OwnContainer makes one from an image, and ComposeService uses Compose.
#pragma once

#include "engine/container.hpp"
#include "engine/engine.hpp"
#include "settings.hpp"

namespace envhost::docker {

// The guest's executable for one architecture, and the copying of it into a container.
class GuestProgram {
 public:
  // The folder in the container that holds the executable.
  static constexpr std::string_view folder = ".envhost";

  // Throws if envhost was built without a guest for `architecture`.
  GuestProgram(const std::string& guest_dir, const std::string& architecture);

  [[nodiscard]] const std::string& host_path() const { return host_path_; }
  // The file is named for its contents, so versions can coexist. `parent` contains `folder`.
  [[nodiscard]] std::string path_under(const std::string& parent) const;

  // Copies the guest in unless it is there already. Returns false if `parent` is read-only.
  bool install(Engine& engine, const std::string& container, const std::string& parent,
               int cancel_fd) const;

 private:
  std::string host_path_;
  std::string bytes_;
  std::string name_;
};

// Where a container sees the host's folder for direct sockets.
inline constexpr std::string_view socket_mount_point = "/.envhost-sockets";

// What every provider needs. The referenced objects outlive the provider.
struct BackendContext {
  const Setup& setup;
  const Settings& settings;
  Engine& engine;

  // Whether the container and its guest keep running after this process ends.
  [[nodiscard]] bool outlives_host() const { return setup.lasting || !settings.auto_remove; }
};

// A running container that holds the guest's executable, and how to start the guest.
struct GuestLocation {
  Container container;
  std::string guest_path;
  std::string guest_user;  // empty for the container's default user
  wire::Configure configuration;
  std::optional<std::string> socket_folder{};  // the host's folder for a DirectSocket
};

// A provider is not thread-safe.
class ContainerProvider {
 public:
  virtual ~ContainerProvider() = default;

  // Makes or starts whatever is missing.
  virtual GuestLocation bring_up(const Call& call) = 0;
  // Stops, and perhaps removes, only what is envhost's to stop.
  virtual void take_down(const Call& call, bool remove) = 0;
  // Pauses the container until the next bring_up. Returns false if envhost may not pause it.
  virtual bool freeze(const Call& /*call*/) { return false; }
  // Removes the container of a lasting environment that is deleted, without saving its files.
  virtual void discard() { take_down({}, /*remove=*/true); }
  // Whether the host's workspace folder holds the live files, and no others.
  [[nodiscard]] virtual bool mounts_workspace() const { return false; }
  // Whether a container that envhost does not own is running, and may hold an earlier host's guest.
  [[nodiscard]] virtual bool may_hold_old_guest() const { return false; }
  // False if take_down would leave the container running, so that the guest must be ended itself.
  [[nodiscard]] virtual bool owns_container() const = 0;
};

// The user to run as so that files in a mounted folder belong to the host's user.
std::string user_for_shared_files(Engine& engine, int cancel_fd);

// Opens a stream to the guest, and starts the guest if it is not running.
std::unique_ptr<link::Transport> attach_to_guest(const BackendContext& context,
                                                 const GuestLocation& location, int cancel_fd);

}  // namespace envhost::docker
