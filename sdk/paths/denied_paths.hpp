// The paths that a call's context denies, compiled. It goes by text; callers resolve links.
//
// A line that starts with a slash is read in two ways: from the workspace's top, as git would, and
// as an absolute path. The workspace itself and the folders above it are never denied.
#pragma once

#include <envhost/error.hpp>
#include <functional>

#include "paths/ignore_line.hpp"

namespace envhost::paths {

class DeniedPaths {
 public:
  // Gives another name of an absolute folder, or the same.
  using Respell = std::function<std::string(const std::string&)>;

  DeniedPaths(const std::vector<std::string>& lines, const std::string& workspace,
              const Respell& respell = {});

  // The line that denies an absolute path or a folder above it. Null if there is none.
  [[nodiscard]] const std::string* rule_for(std::string_view path, bool is_folder) const;
  // Quicker, for an entry of a folder that is not denied.
  [[nodiscard]] bool hides_entry(std::string_view path, bool is_folder) const;
  // Throws permission_denied. `shown` names the path in that error.
  void check(std::string_view path, bool is_folder, std::string_view shown) const;

 private:
  struct Rule {
    std::string text;
    IgnoreLine line;
    std::vector<Glob> from_top;
    std::vector<Glob> from_root;
  };

  void add_absolute(Rule& rule, std::string_view pattern) const;
  [[nodiscard]] const std::string* last_word(std::string_view path, bool is_folder,
                                             bool is_inside) const;

  std::string top_;  // ends in a slash
  std::vector<Rule> rules_;
};

// `subject` is like `"a" is` or `"a" holds what is`.
Error denial(const std::string& subject, const std::string& rule);

}  // namespace envhost::paths
