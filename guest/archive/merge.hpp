// Turns an import into a three-way merge: only what the archive's side changed is changed here, and
// nothing that was changed here is overwritten or deleted. No clock is trusted.
#pragma once

#include <map>

#include "guest/files/workspace.hpp"

namespace envhost::guest {

std::string file_signature(int file);
std::string link_signature(std::string_view target);

class Merge {
 public:
  // `base` is what describe_tree said of the other side before it changed.
  Merge(std::string_view base, const std::string& top_path);

  // False if the other side has not changed it. Call once for each entry.
  bool is_news(const std::string& path, const std::string& signature);
  bool is_new_folder(const std::string& path, mode_t mode);

  // Where a changed file or link goes. Empty if it is here already.
  std::optional<std::string> name_for(const Location& location, const std::string& signature);
  void make_way_for_folder(const Location& location);
  // Call when the whole archive has come.
  void delete_the_rest(const OpenFolder& top);

  [[nodiscard]] std::int64_t conflicts() const { return conflicts_; }

 private:
  struct Known {
    std::string signature;
    bool is_in_archive = false;
  };

  [[nodiscard]] bool is_unchanged_here(int parent, const std::string& name,
                                       const std::string& path) const;

  std::map<std::string, Known> base_;  // by absolute path
  std::int64_t conflicts_ = 0;
};

}  // namespace envhost::guest
