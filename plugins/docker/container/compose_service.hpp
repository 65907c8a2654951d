// The container of a Compose service. It is found by its labels each time, since Compose replaces
// containers and names them differently in each version.
#pragma once

#include "container/site.hpp"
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
  [[nodiscard]] std::filesystem::path file_folder() const;
  [[nodiscard]] std::string project_name() const;
  [[nodiscard]] json::array project_containers(const Call& call) const;
  [[nodiscard]] std::optional<std::string> service_container(const json::array& project) const;
  std::vector<std::string> files_with_guards(const Call& call);
  void remove_service(const json::array& project);
  void start_service(const json::array& before, const Call& call);
  [[nodiscard]] Place place_in(Container container, const Call& call) const;

  Surroundings around_;
  ComposeSettings compose_;
  std::filesystem::path root_;
  StartedServices started_;
  std::string guards_checked_;  // the id of the container that was last looked at
};

}  // namespace envhost::docker
