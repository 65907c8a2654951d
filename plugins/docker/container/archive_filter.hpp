// Leaves paths out of a workspace's copy. All paths but `workspace` start from the workspace.
#pragma once

#include <envhost/streams.hpp>
#include <set>
#include <string>
#include <vector>

namespace envhost::docker {

class ArchiveFilter {
 public:
  ArchiveFilter(std::string workspace, std::vector<std::string> left_out)
      : workspace_{std::move(workspace)}, left_out_{std::move(left_out)} {}

  [[nodiscard]] bool is_idle() const { return left_out_.empty(); }

  // What describe_tree said, without them. A merge then neither replaces nor deletes them.
  std::string filter_receipt(std::string_view receipt);
  void filter_tar(Source& source, Sink& sink);

  // After both: those that were not in the tar as they are in the workspace.
  [[nodiscard]] std::set<std::string> differing() const;

 private:
  // Null unless it lies in one that is left out.
  [[nodiscard]] const std::string* holder_of(std::string_view path) const;

  std::string workspace_;
  std::vector<std::string> left_out_;
  std::set<std::string> unmatched_;
};

}  // namespace envhost::docker
