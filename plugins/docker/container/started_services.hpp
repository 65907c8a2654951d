// What envhost brought up in a Compose project, and so is to take down again.
#pragma once

#include <envhost/plugin.hpp>
#include <filesystem>
#include <fstream>

namespace envhost::docker {

struct StartedServices {
  // By name, with whether `up` also made their containers.
  std::map<std::string, bool> services;
  bool made_project = false;

  void fields(auto& field) {
    field.required("services", services);
    field.required("madeProject", made_project);
  }

  // A lasting environment remembers them across restarts.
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

}  // namespace envhost::docker
