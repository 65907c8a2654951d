// The container of a Compose service: bringing it up, and taking down what that started.
#pragma once

#include "container/compose_project.hpp"
#include "container/started_services.hpp"

namespace envhost::docker {

class ComposeService final : public Site {
 public:
  ComposeService(const Surroundings& around, ComposeSettings compose);

  Place bring_up(const Call& call) override;
  void take_down(const Call& call, bool remove) override;
  [[nodiscard]] bool may_hold_old_guest() const override;
  [[nodiscard]] bool owns_container() const override { return false; }

 private:
  std::vector<std::string> files_with_guards(const Call& call);
  void remove_service(const json::array& project);
  void start_service(const json::array& before, const Call& call);

  Surroundings around_;
  ComposeSettings compose_;
  ComposeProject project_;
  StartedServices started_;
  std::string guards_checked_;  // the id of the container that was last looked at
};

}  // namespace envhost::docker
