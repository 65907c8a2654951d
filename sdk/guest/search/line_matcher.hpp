// Finds the lines of a file that match a pattern.
#pragma once

#include <envhost/operations/search.hpp>
#include <memory>

namespace re2 {
class RE2;
}

namespace envhost::guest {

// For one thread: threads that share an expression wait for each other.
class LineMatcher {
 public:
  explicit LineMatcher(const SearchFiles& request);
  ~LineMatcher();

  // At most `most` matches, without their path. A binary file has none.
  std::vector<SearchMatch> search(int file, std::size_t most, const Call& call);

 private:
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t from) const;

  std::string literal_;
  std::unique_ptr<re2::RE2> expression_;
  std::string buffer_;
};

}  // namespace envhost::guest
