#include "guest/files/text_encoding.hpp"

#include <boost/locale/encoding_utf.hpp>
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

// No UTF-8 character beyond ASCII at all, yet bytes beyond it: a one-byte encoding.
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

}  // namespace envhost::guest
