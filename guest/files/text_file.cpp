#include "guest/files/text_file.hpp"

#include <algorithm>
#include <bitset>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>
#include <envhost/error.hpp>
#include <envhost/utf8.hpp>
#include <optional>

namespace envhost::guest {
namespace {

namespace conv = boost::locale::conv;

std::optional<std::string> from_utf16(std::string_view bytes, bool big) {
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    const unsigned first = static_cast<unsigned char>(bytes[at]);
    const unsigned second = static_cast<unsigned char>(bytes[at + 1]);
    units += static_cast<char16_t>(big ? first << 8U | second : second << 8U | first);
  }
  try {
    return bytes.size() % 2 == 0 ? std::optional{conv::utf_to_utf<char>(units, conv::stop)}
                                 : std::nullopt;
  } catch (const conv::conversion_error&) {
    return {};
  }
}

std::string to_utf16(const std::string& text, bool big) {
  std::string bytes;
  for (const unsigned unit : u'\uFEFF' + conv::utf_to_utf<char16_t>(text)) {
    bytes += static_cast<char>(big ? unit >> 8U : unit);
    bytes += static_cast<char>(big ? unit : unit >> 8U);
  }
  return bytes;
}

// Bytes beyond ASCII that never form a UTF-8 character point to a one-byte encoding.
bool looks_like_latin1(std::string_view bytes) {
  if (utf8::is_valid(bytes)) {
    return false;
  }
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const utf8::Sequence sequence = utf8::first_sequence(bytes.substr(at));
    if (sequence.whole() && sequence.wanted > 1) {
      return false;
    }
  }
  return true;
}

std::string to_latin1(const std::string& text) {
  std::string bytes;
  for (const char32_t character : conv::utf_to_utf<char32_t>(text)) {
    if (character > 0xFF) {
      throw Error{Code::invalid_argument,
                  "the file is not UTF-8 and was read as Latin-1, which has no " +
                      in_quotes(conv::utf_to_utf<char>(std::u32string{character})) +
                      "; leave that character out, or convert the file first"};
    }
    bytes += static_cast<char>(character);
  }
  return bytes;
}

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
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

void check_unique(std::string_view text, std::string_view search, std::size_t first) {
  constexpr int most_listed = 10;
  std::string lines = std::to_string(line_at(text, first));
  int count = 1;
  for (std::size_t at = first; (at = find_text(text, search, at + 1)) != none; ++count) {
    if (count == most_listed) {
      lines += " and more";
      break;
    }
    lines += ", " + std::to_string(line_at(text, at));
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

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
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

Error no_match(std::string_view text, std::string_view search) {
  const std::string_view wrong = first_wrong_line(text, search);
  const auto wanted = pairs_in(wrong);
  std::string nearest;
  double best = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    const auto pairs = pairs_in(line);
    const double likeness = static_cast<double>((pairs & wanted).count()) /
                            static_cast<double>(1 + (pairs | wanted).count());
    if (likeness > best) {
      best = likeness;
      nearest = "; the nearest to " + in_quotes(wrong) + " is line " + std::to_string(number) +
                ": " + in_quotes(line);
    }
  }
  return {Code::no_match, "the search text is not in the file" + nearest +
                              ". Read the file again and copy the text exactly, spaces included"};
}

}  // namespace

bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

DecodedText decode_text(std::string bytes) {
  if (has_utf16_mark(bytes)) {
    const bool big = bytes[0] == '\xFE';
    if (std::optional<std::string> text = from_utf16(bytes, big)) {
      return {big ? TextEncoding::utf16_big : TextEncoding::utf16_little, std::move(*text)};
    }
  }
  if (looks_like_latin1(bytes)) {
    std::u16string characters;
    for (const char byte : bytes) {
      characters += static_cast<unsigned char>(byte);
    }
    return {TextEncoding::latin1, conv::utf_to_utf<char>(characters)};
  }
  return {TextEncoding::utf8, std::move(bytes)};
}

std::string encode_text(std::string text, TextEncoding encoding) {
  if (encoding == TextEncoding::utf8) {
    return text;
  }
  return encoding == TextEncoding::latin1 ? to_latin1(text)
                                          : to_utf16(text, encoding == TextEncoding::utf16_big);
}

Edited edit_text(std::string_view text, std::string_view search, std::string_view replace,
                 bool replace_all) {
  const bool as_given = search.find('\r') != none && find_text(text, search) != none;
  const bool has_crlf = !as_given && find_text(text, "\r\n") != none;
  const std::string plain_text = has_crlf ? with_line_breaks(text, "\n") : std::string{};
  const std::string wanted = as_given ? std::string{search} : with_line_breaks(search, "\n");
  const std::string_view searched = has_crlf ? plain_text : text;
  const std::string with_crlf = has_crlf ? with_line_breaks(replace, "\r\n") : std::string{};

  std::size_t at = find_text(searched, wanted);
  if (at == none) {
    throw no_match(searched, wanted);
  }
  if (!replace_all) {
    check_unique(searched, wanted, at);
  }
  Edited edited;
  OffsetMap offsets{has_crlf ? text : std::string_view{}};
  std::size_t copied = 0;
  const std::size_t last_break = text.rfind('\n');
  std::size_t line_end = text.find('\n');
  for (; at != none; at = find_text(searched, wanted, at + wanted.size())) {
    const std::size_t start = offsets.real(at);
    // line_end is this line's break or, on a last line that has none, the break before it.
    if (line_end < start) {
      line_end = start > last_break ? last_break : text.find('\n', start);
    }
    const bool wants_crlf = has_crlf && line_end > 0 && text[line_end - 1] == '\r';
    edited.text.append(text.substr(copied, start - copied));
    edited.text.append(wants_crlf ? with_crlf : replace);
    copied = offsets.real(at + wanted.size());
    ++edited.replacements;
    if (edited.text.size() > 2 * max_edited_bytes) {
      throw Error{Code::too_large, "the edited file would be over 128 MiB"};
    }
  }
  edited.text.append(text.substr(copied));
  return edited;
}

}  // namespace envhost::guest
