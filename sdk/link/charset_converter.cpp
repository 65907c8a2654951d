#include "link/charset_converter.hpp"

#include <envhost/utf8.hpp>

#include "wire/conversion.hpp"

namespace envhost::link {
namespace {

using wire::ConversionKind;

iconv_t open_iconv(const std::string& charset, bool decodes) {
  // iconv takes an empty name for the locale's charset, and a slash for leave to drop characters.
  const bool is_name =
      std::ranges::any_of(charset, [](unsigned char c) { return std::isalnum(c); }) &&
      charset.find_first_of(std::string{'/', ',', '\0'}) == std::string::npos;
  if (is_name) {
    iconv_t opened =
        decodes ? ::iconv_open("UTF-8", charset.c_str()) : ::iconv_open(charset.c_str(), "UTF-8");
    if (reinterpret_cast<std::intptr_t>(opened) != -1) {
      return opened;
    }
  }
  throw Error{Code::invalid_argument,
              "there is no charset " + in_quotes(charset) +
                  "; give a name that `iconv -l` lists, like windows-1252, CP932 or UTF-16LE"};
}

std::string failure_at(std::size_t offset) {
  const std::string number = std::to_string(offset);
  return wire::conversion_header(ConversionKind::invalid, number.size()) + number;
}

// Returns the whole reply.
std::string convert(iconv_t conversion, std::span<char> input) {
  ::iconv(conversion, nullptr, nullptr, nullptr, nullptr);
  std::string output;
  std::array<char, 65536> buffer;
  char* from = input.data();
  std::size_t left = input.size();
  for (bool is_last = false; !is_last;) {
    char* to = buffer.data();
    std::size_t room = buffer.size();
    // The last call has no input, and returns an encoding with shift states to its first one.
    is_last = left == 0;
    const std::size_t outcome = ::iconv(conversion, is_last ? nullptr : &from, &left, &to, &room);
    output.append(buffer.data(), to);
    if ((outcome == static_cast<std::size_t>(-1) ? errno != E2BIG : outcome > 0) ||
        output.size() > wire::max_conversion_bytes) {
      return failure_at(input.size() - left);
    }
  }
  return output.insert(0, wire::conversion_header(ConversionKind::converted, output.size()));
}

// iconv writes some characters as others that look alike, such as a yen sign as a backslash.
// Returns the offset of the first. ASCII does not count, since its bytes stay as they are.
std::optional<std::size_t> first_substitute(std::string_view text, std::string_view read_back) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view one =
        rest.substr(0, std::max<std::size_t>(1, utf8::first_sequence(rest).valid));
    if (read_back.empty() || (one.size() > 1 && !read_back.starts_with(one))) {
      return text.size() - rest.size();
    }
    rest.remove_prefix(one.size());
    read_back.remove_prefix(std::max<std::size_t>(1, utf8::first_sequence(read_back).valid));
  }
  return {};
}

}  // namespace

CharsetConverter::CharsetConverter(const std::string& charset)
    : decoder_{open_iconv(charset, true), ::iconv_close},
      encoder_{open_iconv(charset, false), ::iconv_close} {}

void CharsetConverter::write(Channel channel, std::string_view bytes) {
  if (channel != Channel::data) {
    return;
  }
  request_ += bytes;
  if (request_.size() < wire::conversion_header_size) {
    return;
  }
  const std::span text = std::span{request_}.subspan(wire::conversion_header_size);
  const std::size_t size = wire::conversion_size(request_);
  if (size > wire::max_conversion_bytes || text.size() > size || !reply_.empty()) {
    throw Error{Code::unavailable, "the guest asked for a conversion out of turn or too large"};
  }
  if (text.size() == size) {
    const bool decodes = request_[0] == static_cast<char>(ConversionKind::decode);
    reply_ = convert((decodes ? decoder_ : encoder_).get(), text);
    if (!decodes && reply_[0] == static_cast<char>(ConversionKind::converted)) {
      const std::string back =
          convert(decoder_.get(), std::span{reply_}.subspan(wire::conversion_header_size));
      if (const auto offset =
              first_substitute({text.data(), text.size()},
                               std::string_view{back}.substr(wire::conversion_header_size))) {
        reply_ = failure_at(*offset);
      }
    }
    request_ = {};
    has_reply_.raise();
  }
}

std::size_t CharsetConverter::read(std::span<char> buffer) {
  const std::size_t count = reply_.copy(buffer.data(), buffer.size(), sent_);
  sent_ += count;
  if (sent_ == reply_.size()) {
    reply_ = {};
    sent_ = 0;
    has_reply_.lower();
  }
  return count;
}

std::optional<std::string> charset_of(const Call& call) {
  // Few calls have one, and the others' arguments need not be parsed.
  if (call.arguments.text().find("\"charset\"") == std::string_view::npos) {
    return {};
  }
  const json::value* charset = call.arguments.object().if_contains("charset");
  return charset != nullptr && charset->is_string()
             ? std::optional{std::string{charset->get_string()}}
             : std::nullopt;
}

}  // namespace envhost::link
