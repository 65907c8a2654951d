#include "guest/files/text_edit.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>

#include "guest/files/text_codec.hpp"
#include "text/lines.hpp"

namespace envhost::guest {
namespace {

constexpr auto none = std::string_view::npos;

// Takes linear time even for a search like "aaaa...b", unlike string_view::find.
std::size_t find_text(std::string_view text, std::string_view search, std::size_t from = 0) {
  const void* found =
      ::memmem(text.data() + from, text.size() - from, search.data(), search.size());
  return found == nullptr ? none : static_cast<const char*>(found) - text.data();
}

std::string with_line_breaks(std::string_view text, std::string_view line_break) {
  std::string changed;
  changed.reserve(text.size());
  for (std::size_t end = 0; (end = text.find('\n')) != none; text.remove_prefix(end + 1)) {
    const bool is_crlf = end > 0 && text[end - 1] == '\r';
    changed.append(text.substr(0, is_crlf ? end - 1 : end)).append(line_break);
  }
  return changed.append(text);
}

// Gives each line of `text` the ending of that line of `old`, which has as many.
std::string with_breaks_of(std::string_view old, std::string_view text) {
  std::string changed;
  while (old.find('\n') != none) {
    changed.append(without_cr(take_line(text)))
        .append(take_line(old).ends_with('\r') ? "\r\n" : "\n");
  }
  return changed.append(text);
}

// Maps rising offsets in the text with LF alone to offsets in the text as it is.
class OffsetMap {
 public:
  explicit OffsetMap(std::string_view text) : text_{text}, next_crlf_{text.find("\r\n")} {}

  std::size_t real(std::size_t offset) {
    for (; next_crlf_ != none && next_crlf_ < offset + passed_; ++passed_) {
      next_crlf_ = text_.find("\r\n", next_crlf_ + 2);
    }
    return offset + passed_;
  }

 private:
  std::string_view text_;
  std::size_t next_crlf_;
  std::size_t passed_ = 0;
};

std::size_t line_at(std::string_view text, std::size_t offset) {
  return 1 +
         static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), line_end_of(text)));
}

void check_unique(std::string_view text, std::string_view search, std::size_t first) {
  constexpr int most_listed = 10;
  std::size_t last_line = line_at(text, first);
  std::string lines = std::to_string(last_line);
  int count = 1;
  for (std::size_t at = first; (at = find_text(text, search, at + 1)) != none; ++count) {
    if (count == most_listed) {
      lines += " and more";
      break;
    }
    const std::size_t line = line_at(text, at);
    lines += line != std::exchange(last_line, line) ? ", " + std::to_string(line) : "";
  }
  if (count > 1) {
    throw Error{Code::ambiguous_match,
                "the search text occurs more than once, at lines " + lines +
                    "; add nearby lines to make it unique, or set replaceAll"};
  }
}

// The pairs of neighbouring characters in a line, spaces aside.
std::bitset<4096> pairs_in(std::string_view line) {
  std::bitset<4096> pairs;
  unsigned last = 0;
  for (const unsigned char byte : line.substr(0, 500)) {
    if (byte > ' ') {
      pairs.set(((last * 61) + byte) % pairs.size());
      last = byte;
    }
  }
  return pairs;
}

// Returns the first line of `search` at which `search` stops matching anywhere in `text`.
std::string_view first_wrong_line(std::string_view text, std::string_view search) {
  std::size_t matching = 0;
  for (std::size_t failing = search.size(); failing - matching > 1;) {
    const std::size_t middle = (matching + failing) / 2;
    (find_text(text, search.substr(0, middle)) != none ? matching : failing) = middle;
  }
  search.remove_prefix(matching == 0 ? 0 : search.rfind('\n', matching - 1) + 1);
  search.remove_prefix(std::min(search.size(), search.find_first_not_of('\n')));
  return take_line(search);
}

}  // namespace

std::string nearest_line_hint(std::string_view text, std::string_view search) {
  // in_quotes would cut a longer line, and a middleware cannot mask half of a secret.
  constexpr std::size_t longest_quoted = 300;
  const char line_end = line_end_of(text);
  const std::string_view wrong = first_wrong_line(text, search);
  const auto wanted = pairs_in(wrong);
  std::string nearest;
  double best = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = without_cr(take_line(text, line_end));
    const auto pairs = pairs_in(line);
    const double likeness = static_cast<double>((pairs & wanted).count()) /
                            static_cast<double>(1 + (pairs | wanted).count());
    if (likeness > best) {
      best = likeness;
      nearest = "; the nearest to " + in_quotes(wrong) + " is line " + std::to_string(number) +
                ": " +
                (line.size() > longest_quoted ? std::string{long_line_note} : in_quotes(line));
    }
  }
  return nearest;
}

void EditedText::apply(const Edit& edit) {
  constexpr std::size_t most_changes = 32;
  const std::string_view text = text_;
  const bool as_given = edit.search.find('\r') != none && find_text(text, edit.search) != none;
  const bool has_crlf = !as_given && find_text(text, "\r\n") != none;
  const std::string line_break{line_end_of(text)};
  const std::string plain_text = has_crlf ? with_line_breaks(text, "\n") : std::string{};
  const std::string wanted = as_given ? edit.search : with_line_breaks(edit.search, line_break);
  const std::string_view searched = has_crlf ? plain_text : text;
  const std::string with_crlf = has_crlf ? with_line_breaks(edit.replace, "\r\n") : std::string{};
  const std::string replace =
      line_break == "\r" && !as_given ? with_line_breaks(edit.replace, "\r") : edit.replace;

  const bool keeps_line_count =
      std::ranges::count(wanted, '\n') == std::ranges::count(replace, '\n');

  std::size_t at = find_text(searched, wanted);
  if (at == none) {
    throw Error{Code::no_match, "the search text is not in the file" +
                                    nearest_line_hint(searched, wanted) +
                                    ". Read the file again and copy the text exactly, spaces "
                                    "included"};
  }
  if (!edit.replace_all) {
    check_unique(searched, wanted, at);
  }
  std::string edited;
  OffsetMap offsets{has_crlf ? text : std::string_view{}};
  std::size_t copied = 0;
  const std::size_t last_break = text.rfind('\n');
  std::size_t line_end = text.find('\n');
  auto earlier = std::exchange(changes_, {});
  std::ranges::sort(earlier, std::greater{});
  // Moves the earlier changes that start before `end` to where they are in the new text.
  const auto keep_earlier = [&](std::size_t end) {
    for (; !earlier.empty() && earlier.back().first < end; earlier.pop_back()) {
      const auto moved = [&](std::size_t old) {
        return edited.size() + old - std::min(old, copied);
      };
      changes_.emplace_back(moved(earlier.back().first), moved(earlier.back().second));
    }
  };
  for (; at != none; at = find_text(searched, wanted, at + wanted.size())) {
    const std::size_t start = offsets.real(at);
    // line_end is this line's break or, on a last line that has none, the break before it.
    if (line_end < start) {
      line_end = start > last_break ? last_break : text.find('\n', start);
    }
    const bool wants_crlf = has_crlf && line_end > 0 && text[line_end - 1] == '\r';
    const std::size_t end = offsets.real(at + wanted.size());
    const std::string inserted = has_crlf && keeps_line_count
                                     ? with_breaks_of(text.substr(start, end - start), edit.replace)
                                 : wants_crlf ? with_crlf
                                              : replace;
    keep_earlier(start);
    edited.append(text.substr(copied, start - copied));
    if (changes_.size() < most_changes) {
      changes_.emplace_back(edited.size(), edited.size() + inserted.size());
    }
    edited.append(inserted);
    copied = end;
    check_is_whole_characters(start, copied);
    ++replacements_;
    if (std::ssize(edited) > 2 * max_text_bytes) {
      throw Error{Code::too_large, "the edited file would be over 128 MiB"};
    }
  }
  keep_earlier(none);
  text_ = std::move(edited.append(text.substr(copied)));
}

// In Shift-JIS, GBK, Big5 and GB18030, a character's later byte may look like an ASCII digit,
// letter or sign. In UTF-16 with no mark, so may one half of a character.
void EditedText::check_is_whole_characters(std::size_t start, std::size_t end) const {
  if (is_in_known_encoding_) {
    return;
  }
  const auto before = static_cast<unsigned char>(start > 0 ? text_[start - 1] : ' ');
  const char first = text_[start];
  const bool may_be_later_byte = before >= 0x80 && (first >= '@' || std::isdigit(first) != 0);
  const bool may_be_half =
      end - start == 1 && (before == 0 || (end < text_.size() && text_[end] == 0));
  if (may_be_later_byte || may_be_half) {
    throw Error{Code::invalid_argument, "the file is not UTF-8, and the match on line " +
                                            std::to_string(line_at(text_, start)) +
                                            " may be a part of another character; " +
                                            std::string{charset_advice}};
  }
}

std::vector<LineRange> EditedText::changed_lines() const {
  constexpr std::int64_t lines_beside = 2;
  constexpr std::size_t longest_line = 400;
  constexpr std::size_t most_bytes = 2000;
  const char line_end = line_end_of(text_);
  std::vector<LineRange> ranges;
  std::string_view rest = text_;  // starts with the line of the number `next`
  std::int64_t next = 1;
  std::size_t bytes = 0;
  const auto number_at = [&](std::size_t offset) {
    const std::size_t passed = text_.size() - rest.size();
    const std::string_view between = std::string_view{text_}.substr(
        std::min(offset, passed), std::max(offset, passed) - std::min(offset, passed));
    return next + ((offset < passed ? -1 : 1) * std::ranges::count(between, line_end));
  };
  for (const auto& [start, end] : changes_) {
    const std::int64_t first = number_at(start) - lines_beside;
    const std::int64_t last = number_at(std::max(start + 1, end) - 1) + lines_beside;
    bool starts_range = ranges.empty() || first > next;
    for (; next <= last && !rest.empty() && bytes < most_bytes; ++next) {
      const std::string_view line = without_cr(take_line(rest, line_end));
      if (next >= first) {
        if (std::exchange(starts_range, false)) {
          ranges.push_back({next});
        }
        const std::string_view shown = line.size() > longest_line ? long_line_note : line;
        ranges.back().text.append(next == 1 ? without_utf8_mark(shown) : shown).append(1, '\n');
        bytes += shown.size() + 8;
      }
    }
    if (bytes >= most_bytes) {
      break;
    }
  }
  return ranges;
}

}  // namespace envhost::guest
