#include "guest/files/text_codec.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "text/lines.hpp"

namespace envhost::guest {
namespace {

using namespace std::string_view_literals;
namespace conv = boost::locale::conv;
namespace endian = boost::endian;

// UTF-32LE comes first, since its mark starts like that of UTF-16LE.
constexpr std::array marks{
    ByteOrderMark{"\xFF\xFE\0\0"sv, "UTF-32LE", 4},
    ByteOrderMark{"\0\0\xFE\xFF"sv, "UTF-32BE", 4, true}, ByteOrderMark{"\xFF\xFE", "UTF-16LE", 2},
    ByteOrderMark{"\xFE\xFF", "UTF-16BE", 2, true}, ByteOrderMark{utf8_mark, "UTF-8", 1}};

// Turns code units from the file's byte order to the machine's, or back.
template <class Unit>
void swap_units(std::basic_string<Unit>& units, const ByteOrderMark& mark) {
  for (Unit& unit : units) {
    endian::conditional_reverse_inplace(
        unit, mark.is_big_endian ? endian::order::big : endian::order::little,
        endian::order::native);
  }
}

template <class Unit>
Conversion decode_units(std::string_view bytes, const ByteOrderMark& mark) {
  std::basic_string<Unit> units((bytes.size() / sizeof(Unit)) - 1, 0);
  std::memcpy(units.data(), bytes.data() + sizeof(Unit), units.size() * sizeof(Unit));
  swap_units(units, mark);
  Conversion text{conv::utf_to_utf<char>(units, conv::skip)};
  const std::basic_string<Unit> kept = conv::utf_to_utf<Unit>(text.bytes);
  if (kept.size() != units.size() || bytes.size() % sizeof(Unit) != 0) {
    text.failed_at = (std::ranges::mismatch(units, kept).in1 - units.begin() + 1) * sizeof(Unit);
  }
  return text;
}

template <class Unit>
std::string encode_units(std::string_view text, const ByteOrderMark& mark) {
  std::basic_string<Unit> units = conv::utf_to_utf<Unit>(text.data(), text.data() + text.size());
  swap_units(units, mark);
  return std::string{mark.bytes}.append(reinterpret_cast<const char*>(units.data()),
                                        units.size() * sizeof(Unit));
}

std::string read_exactly(Source& source, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    const std::size_t count = source.read(rest);
    if (count == 0) {
      throw Error{Code::unavailable, "the host did not convert the text"};
    }
    rest = rest.subspan(count);
  }
  return bytes;
}

}  // namespace

const ByteOrderMark* mark_at_start_of(std::string_view bytes) {
  const auto* found = std::ranges::find_if(
      marks, [&](const ByteOrderMark& mark) { return bytes.starts_with(mark.bytes); });
  return found != marks.end() ? found : nullptr;
}

bool is_same_charset(std::string_view one, std::string_view other) {
  const auto letters_of = [](std::string_view name) {
    std::string letters;
    for (const unsigned char letter : name) {
      letters.append(std::isalnum(letter) != 0 ? 1 : 0, static_cast<char>(std::toupper(letter)));
    }
    return letters;
  };
  return letters_of(one) == letters_of(other);
}

std::string TextEncoding::name() const {
  if (mark != nullptr) {
    return std::string{mark->name};
  }
  return charset && !is_same_charset(*charset, "UTF-8") ? *charset : "UTF-8";
}

TextEncoding TextCodec::encoding_of(const RegularFile& file) const {
  const ByteOrderMark* mark = mark_at_start_of(read_part(file, 0, 4));
  return mark != nullptr ? TextEncoding{mark} : encoding();
}

Conversion TextCodec::decode(std::string_view bytes, const TextEncoding& encoding) const {
  if (!encoding.needs_conversion()) {
    return {std::string{bytes}};
  }
  if (encoding.mark == nullptr) {
    return ask_host(wire::ConversionKind::decode, bytes);
  }
  if (!bytes.starts_with(encoding.mark->bytes)) {
    return {.failed_at = 0};  // the file has just been rewritten
  }
  return encoding.mark->unit == 2 ? decode_units<char16_t>(bytes, *encoding.mark)
                                  : decode_units<char32_t>(bytes, *encoding.mark);
}

std::string TextCodec::decode(std::string_view bytes, const TextEncoding& encoding,
                              const std::string& shown) const {
  Conversion text = decode(bytes, encoding);
  if (text.failed_at) {
    throw Error{Code::invalid_argument,
                in_quotes(shown) + " is not valid " + encoding.name() + " at byte " +
                    std::to_string(*text.failed_at) +
                    (encoding.mark != nullptr ? ", despite its byte-order mark; use a command"
                                              : "; give another charset")};
  }
  return std::move(text.bytes);
}

std::string TextCodec::encode(std::string_view text, const TextEncoding& encoding) const {
  if (encoding.mark != nullptr && encoding.mark->unit > 1) {
    return encoding.mark->unit == 2 ? encode_units<char16_t>(text, *encoding.mark)
                                    : encode_units<char32_t>(text, *encoding.mark);
  }
  if (!encoding.needs_conversion()) {
    return std::string{text};
  }
  Conversion encoded = ask_host(wire::ConversionKind::encode, text);
  if (encoded.failed_at) {
    const std::string_view rest = text.substr(std::min(text.size(), *encoded.failed_at));
    const std::size_t size = rest.empty() ? 0 : utf8::first_sequence(rest).valid;
    throw Error{Code::invalid_argument,
                encoding.name() + " has no " + in_quotes(rest.substr(0, size)) +
                    "; leave that character out, or convert the file to UTF-8 first"};
  }
  return std::move(encoded.bytes);
}

Conversion TextCodec::ask_host(wire::ConversionKind kind, std::string_view bytes) const {
  if (call_.input == nullptr || call_.output == nullptr) {
    throw Error{Code::unsupported, "this backend converts no charset; rebuild it with this SDK"};
  }
  const std::lock_guard lock{mutex_};
  call_.output->write(Channel::data, wire::conversion_header(kind, bytes.size()));
  call_.output->write(Channel::data, bytes);
  const std::string header = read_exactly(*call_.input, wire::conversion_header_size);
  std::string reply = read_exactly(*call_.input, wire::conversion_size(header));
  if (header[0] == static_cast<char>(wire::ConversionKind::invalid)) {
    return {.failed_at = std::stoull(reply)};
  }
  return {std::move(reply)};
}

}  // namespace envhost::guest
