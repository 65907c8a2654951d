// What a confined command sees of the file system.
#pragma once

#include "settings.hpp"

namespace envhost::local {

struct Mount {
  enum class Kind : std::uint8_t {
    read_only,  // these two show `source`
    read_write,
    link,     // to `source`
    scratch,  // an empty folder in memory
    hidden_folder,
    hidden_file,
  };

  Kind kind;
  std::string target;
  std::string source{};
  Fd handle{};  // of the source, where a command could swap that
};

struct View {
  std::string workspace;  // as seen inside
  std::string home;
  std::vector<Mount> mounts;  // each after those that it lies in
};

// Throws Error for a path in the settings that cannot be used.
View plan_view(const Setup& setup, const Confinement& confinement);

}  // namespace envhost::local
