// The guest's executable for one architecture, and getting it into a container.
#pragma once

#include "engine/engine.hpp"

namespace envhost::docker {

class GuestProgram {
 public:
  // The folder that it is put in.
  static constexpr std::string_view folder = ".envhost";

  // Throws, saying what is missing, if envhost was built without one for that architecture.
  GuestProgram(const std::string& guest_dir, const std::string& architecture);

  [[nodiscard]] const std::string& host_path() const { return host_path_; }
  // Named for its contents, so that versions can stand side by side. `parent` holds the folder.
  [[nodiscard]] std::string path_under(const std::string& parent) const;

  // Unless it is there already. False if the engine refuses because `parent` is read-only.
  bool install(Engine& engine, const std::string& container, const std::string& parent,
               int cancel_fd) const;

 private:
  std::string host_path_;
  std::string bytes_;
  std::string name_;
};

}  // namespace envhost::docker
