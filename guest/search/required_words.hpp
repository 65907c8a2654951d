// Skips the text that a regular expression cannot match. RE2 looks at one byte at a time, while a
// few fixed words can be looked for in sixteen places at once.
#pragma once

#include <re2/re2.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace envhost::guest {

class RequiredWords {
 public:
  // Empty unless every match in ASCII text holds one of a few words.
  static std::optional<RequiredWords> of(const std::string& pattern, const RE2::Options& options);

  // Where the first of the words starts, in any case. The text must be ASCII.
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t from) const;

 private:
  struct Word {
    std::string text;  // in lower case
    // The places of its two rarest bytes.
    std::size_t first = 0;
    std::size_t second = 0;
  };

  void add(std::string text);
  [[nodiscard]] bool has_word_at(std::string_view text, std::size_t at) const;

  std::vector<Word> words_;
  std::size_t longest_ = 0;
};

}  // namespace envhost::guest
