// Matches paths against a call's deniedPaths. It compares text only, so callers resolve links.
//
// A line that starts with a slash is read in two ways: from the workspace's top, as git would, and
// as an absolute path. The workspace itself and the folders above it are never denied.
#pragma once

#include <envhost/error.hpp>
#include <functional>

#include "paths/glob.hpp"
#include "paths/ignore_line.hpp"

namespace envhost::paths {

class DeniedPaths {
 public:
  // Returns another spelling of an absolute folder's path, or the same path if there is none.
  using Respell = std::function<std::string(const std::string&)>;

  DeniedPaths(const std::vector<std::string>& lines, const std::string& workspace,
              const Respell& respell = {});

  // The line that denies an absolute path or a folder above it. Null if there is none.
  [[nodiscard]] const std::string* rule_for(std::string_view path, bool is_folder) const;
  // A quicker check than rule_for(), for an entry whose folder is known not to be denied.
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
  [[nodiscard]] const std::string* deciding_rule(std::string_view path, bool is_folder,
                                                 bool is_inside) const;

  std::string top_;  // ends in a slash
  std::vector<Rule> rules_;
};

// Makes the permission_denied error. `subject` is like `"a" is` or `"a" holds what is`.
Error denial(const std::string& subject, const std::string& rule);

}  // namespace envhost::paths
