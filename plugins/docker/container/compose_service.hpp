// The container of a Compose service: bringing it up, and taking down what that started.
#pragma once

#include <envhost/plugin.hpp>
#include <filesystem>
#include <fstream>

#include "container/compose_project.hpp"

namespace envhost::docker {

// What envhost brought up in a Compose project, and so is to take down again.
struct StartedServices {
  // Maps a service's name to whether `up` also created its container.
  std::map<std::string, bool> services;
  bool made_project = false;

  void fields(auto& field) {
    field.required("services", services);
    field.required("madeProject", made_project);
  }

  // A lasting environment keeps this record across restarts.
  static StartedServices load(const Setup& setup) {
    std::string line;
    const bool is_kept = setup.lasting && std::getline(std::ifstream{file_of(setup)}, line);
    return is_kept ? from_object<StartedServices>(parse_object(line)) : StartedServices{};
  }

  void save(const Setup& setup) {
    if (!setup.lasting) {
      return;
    }
    const std::string draft = file_of(setup) + ".new";
    std::filesystem::create_directories(setup.state_dir);
    if (!(std::ofstream{draft} << to_text(to_object(*this)) << std::flush)) {
      throw system_failure("cannot write " + in_quotes(draft));
    }
    std::filesystem::rename(draft, file_of(setup));
  }

 private:
  static std::string file_of(const Setup& setup) { return setup.state_dir + "/compose.json"; }
};

class ComposeService final : public ContainerProvider {
 public:
  ComposeService(const BackendContext& context, ComposeSettings compose);

  GuestLocation bring_up(const Call& call) override;
  void take_down(const Call& call, bool remove) override;
  [[nodiscard]] bool may_hold_old_guest() const override;
  [[nodiscard]] bool owns_container() const override { return false; }

 private:
  std::vector<std::string> files_with_guards(const Call& call);
  void remove_service(const json::array& project);
  void start_service(const json::array& before, const Call& call);

  BackendContext context_;
  ComposeSettings compose_;
  ComposeProject project_;
  StartedServices started_;
  std::string guards_checked_;  // the id of the last container whose guards were checked
};

}  // namespace envhost::docker
