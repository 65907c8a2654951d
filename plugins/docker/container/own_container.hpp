// A container that envhost makes from an image.
#pragma once

#include "container/container_spec.hpp"
#include "container/pending_create.hpp"
#include "engine/image.hpp"

namespace envhost::docker {

class OwnContainer final : public Site {
 public:
  explicit OwnContainer(const Surroundings& around);

  Place bring_up(const Call& call) override;
  void take_down(const Call& call, bool remove_it) override;
  bool freeze(const Call& call) override;
  void discard() override;
  [[nodiscard]] bool mounts_workspace() const override { return !spec_.copies_workspace(); }
  [[nodiscard]] bool owns_container() const override { return !is_borrowed_; }

  // It is published by the next container.
  void add_port(const PublishedPort& port);
  void drop_port(const PublishedPort& port) { std::erase(added_ports_, port); }

 private:
  std::optional<Container> find(const Call& call);
  Place make(const Call& call);
  std::string create(const GuestProgram& guest, const Ports& ports, const Call& call);
  Place resume(const Container& container, const Call& call);
  void warn_of_other_guards(const Container& container);
  Place place_in(const std::string& id, const std::string& guest_path, const Image& image,
                 const Call& call);
  [[nodiscard]] bool may_end(const Container& container) const;
  void remove(const Container& container, const Call& call);
  void check_started(const Response& response, const Ports& ports) const;
  [[nodiscard]] std::string guest_parent() const;

  Surroundings around_;
  ContainerSpec spec_;
  std::string name_;
  PendingCreate pending_create_;
  bool may_exist_;            // under its name, from this run or an earlier one
  bool is_borrowed_ = false;  // made by another host, which is to remove it
  bool mounts_guest_;
  bool mounts_sockets_;
  std::string guards_checked_;  // the id of the container that was last looked at
  Ports added_ports_;
};

}  // namespace envhost::docker
