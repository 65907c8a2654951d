// Makes or restarts a container of envhost's own, and gets the guest and the workspace into it.
#pragma once

#include "container/container_spec.hpp"
#include "container/pending_create.hpp"
#include "engine/image.hpp"

namespace envhost::docker {

class Launcher {
 public:
  // The spec outlives it.
  Launcher(const Surroundings& around, const ContainerSpec& spec, std::string name);

  // Whatever the engine has under the name, once any create that is under way has ended.
  [[nodiscard]] std::optional<Container> look_up(const Call& call) const;
  // Whether a lasting environment has asked for a container, under this server or an earlier one.
  [[nodiscard]] bool has_ever_asked() const { return pending_create_.has_ever_begun(); }

  Place make(Ports added_ports, const Call& call);
  // Empty if the guest that it mounts will not do, so that it has to be made anew.
  std::optional<Place> resume(const Container& container, const Call& call);

 private:
  std::string create(const GuestProgram& guest, const Ports& ports, const std::string& added_label,
                     const Call& call);
  void check_started(const Response& response, const Ports& ports) const;
  [[nodiscard]] Place place_in(const std::string& id, const std::string& guest_path,
                               const Image& image, const Call& call) const;
  [[nodiscard]] std::string guest_parent() const;

  Surroundings around_;
  const ContainerSpec& spec_;
  std::string name_;
  PendingCreate pending_create_;
  bool may_exist_;  // under its name, from this run or an earlier one
  bool mounts_guest_;
  bool mounts_sockets_;
};

}  // namespace envhost::docker
