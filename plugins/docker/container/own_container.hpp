// A container that envhost makes from an image: when to reuse, replace or end it.
#pragma once

#include "container/launcher.hpp"

namespace envhost::docker {

class OwnContainer final : public ContainerProvider {
 public:
  explicit OwnContainer(const BackendContext& context);

  GuestLocation bring_up(const Call& call) override;
  void take_down(const Call& call, bool remove_it) override;
  bool freeze(const Call& call) override;
  void discard() override;
  [[nodiscard]] bool mounts_workspace() const override { return spec_.mounts_workspace(); }
  [[nodiscard]] bool owns_container() const override { return !is_borrowed_; }

  // The port is published when the container is next created.
  void add_port(const PublishedPort& port);
  void drop_port(const PublishedPort& port) { std::erase(added_ports_, port); }

 private:
  std::optional<Container> find(const Call& call);
  GuestLocation make(const Call& call);
  GuestLocation remake(const Container& container, const Call& call);
  void warn_of_other_guards(const Container& container);
  [[nodiscard]] bool may_end(const Container& container) const;
  void remove(const Container& container, const Call& call);

  BackendContext context_;
  ContainerSpec spec_;
  std::string name_;
  Launcher launcher_;
  bool is_borrowed_ = false;    // another host made the container, and will remove it
  std::string guards_checked_;  // the id of the last container whose guards were checked
  Ports added_ports_;
};

}  // namespace envhost::docker
