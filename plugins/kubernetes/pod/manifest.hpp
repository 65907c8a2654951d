// The pod that envhost asks for.
#pragma once

#include "settings.hpp"

namespace envhost::kubernetes {

// The guest lives in an emptyDir volume, so that the image's own files may be read-only.
inline constexpr std::string_view guest_volume = "/.envhost";
// Where the init container puts the guest.
inline constexpr std::string_view delivered_guest = "/.envhost/guest";

struct Manifest {
  json::value pod;  // with no name and no owner yet
  std::string container;
  std::string image;
  bool shares_workspace;  // the template puts it on a volume that other pods mount too
};

// Throws for a mistake in the settings or the template.
Manifest make_manifest(const Settings& settings);

}  // namespace envhost::kubernetes
