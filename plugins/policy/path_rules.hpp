// deny_paths. They travel in each call's context to the guest, which alone sees where links lead.
#pragma once

#include <envhost/plugin.hpp>

namespace envhost::policy {

class PathRules {
 public:
  // Throws for a line that could never match, and if no guest is among the layers below.
  PathRules(const std::vector<std::string>& lines, const std::string& host_workspace);

  void add_to(Call& call) const;

 private:
  json::array lines_;
  std::string member_;  // of the context, as text
};

}  // namespace envhost::policy
