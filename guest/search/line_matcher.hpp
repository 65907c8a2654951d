// Finds the lines of a file that match a pattern.
#pragma once

#include <envhost/operations/search.hpp>
#include <functional>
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

  // Gives `take` each match, without its path, until that returns false. A binary file has none.
  void search(int file, const Call& call, const std::function<bool(SearchMatch)>& take);

 private:
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t from) const;

  std::string literal_;
  std::unique_ptr<re2::RE2> expression_;
  std::string buffer_;
};

}  // namespace envhost::guest
