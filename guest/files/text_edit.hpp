// Exact replacement in a text, which keeps its line endings.
#pragma once

#include <envhost/operations/files.hpp>
#include <string>
#include <string_view>

namespace envhost::guest {

class EditedText {
 public:
  // If the text is in no known encoding, a match that may be part of a character is refused.
  EditedText(std::string text, bool is_in_known_encoding)
      : text_{std::move(text)}, is_in_known_encoding_{is_in_known_encoding} {}

  // A line break in `search` matches any form, and those in `replace` take the form used where it
  // goes. A `search` with a CR in it is taken byte for byte first.
  // Throws no_match and ambiguous_match.
  void apply(const Edit& edit);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::int64_t replacements() const { return replacements_; }
  // The lines of the first few changes, and those beside them.
  [[nodiscard]] std::vector<LineRange> changed_lines() const;

 private:
  void check_is_whole_characters(std::size_t start, std::size_t end) const;

  std::string text_;
  bool is_in_known_encoding_;
  std::int64_t replacements_ = 0;
  std::vector<std::pair<std::size_t, std::size_t>> changes_;  // the start and end of each, in text_
};

// Names the line of `text` that is most like the first line of `search` that fails to match.
std::string nearest_line_hint(std::string_view text, std::string_view search);

}  // namespace envhost::guest
