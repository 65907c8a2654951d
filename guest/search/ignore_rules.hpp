// What the .gitignore files from the top of a tree down to one folder leave out.
#pragma once

#include <memory>

#include "guest/search/git_pattern.hpp"
#include "wire/configure.hpp"

namespace envhost::guest {

// Cheap to copy; a folder's rules share those of the folders above it.
class IgnoreRules {
 public:
  // The rules that reach the workspace from above. There are none if they ignore the workspace
  // itself, which is then no part of that repository.
  static IgnoreRules above_workspace(const wire::Configure& configuration);
  // No rules, as at the top of a repository. The user's own are remembered for with_excludes_of().
  [[nodiscard]] IgnoreRules cleared() const;

  // Returns these rules plus those of `folder`, whose path from the top is `path`.
  [[nodiscard]] IgnoreRules within(int folder, std::string_view path,
                                   const char* file_name = ".gitignore") const;
  // Likewise for the user's own rules and the info/exclude of a repository at `folder`.
  [[nodiscard]] IgnoreRules with_excludes_of(int folder, std::string_view path) const;
  // These rules and the lines of `text`, as if it were that folder's .gitignore. `lead` is the path
  // to the top from a file that lies above it.
  [[nodiscard]] IgnoreRules with(std::string_view text, std::string_view path,
                                 std::string lead = {}) const;

  // `path` leads from the top to an entry of the latest folder.
  [[nodiscard]] bool ignores(std::string_view path, bool is_folder) const;

 private:
  struct Rule {
    GitPattern pattern;
    bool negated;
    bool folders_only;
  };

  struct File {
    std::shared_ptr<const File> outer;
    std::size_t prefix_size;
    std::string lead;
    std::vector<Rule> rules;
  };

  std::shared_ptr<const File> innermost_;
  std::shared_ptr<const std::string> user_ignores_;
};

}  // namespace envhost::guest
