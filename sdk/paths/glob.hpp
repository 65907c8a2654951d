// Path patterns as git reads them: *, ?, [a-z] within a name, and ** for any number of folders.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envhost::paths {

class Glob {
 public:
  // A pattern with no slash, or only a trailing one, matches a path's last name at any depth.
  explicit Glob(std::string_view pattern);

  // The path is relative, with no "." or doubled slash.
  [[nodiscard]] bool matches(std::string_view path) const;

 private:
  std::vector<std::string> parts_;
  bool anchored_;
};

// A glob in which {a,b} stands for either, a/ for all that is in a, and a leading ! for the rest.
class GlobSet {
 public:
  explicit GlobSet(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view path) const;

 private:
  void add(const std::string& pattern);

  std::vector<Glob> globs_;
  bool negated_;
};

}  // namespace envhost::paths
