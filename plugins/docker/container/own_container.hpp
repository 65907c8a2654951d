// A container that envhost makes from an image: when to reuse, replace or end it.
#pragma once

#include "container/launcher.hpp"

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
  Place remake(const Container& container, const Call& call);
  void warn_of_other_guards(const Container& container);
  [[nodiscard]] bool may_end(const Container& container) const;
  void remove(const Container& container, const Call& call);

  Surroundings around_;
  ContainerSpec spec_;
  std::string name_;
  Launcher launcher_;
  bool is_borrowed_ = false;    // made by another host, which is to remove it
  std::string guards_checked_;  // the id of the container that was last looked at
  Ports added_ports_;
};

}  // namespace envhost::docker
