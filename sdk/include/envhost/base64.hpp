// Base64 for the few places where bytes must sit inside JSON. Boost's only fast codec is private
// to Beast, and an installed header cannot rely on that.
#pragma once

#include <array>
#include <cstdint>
#include <envhost/error.hpp>
#include <string>
#include <string_view>

namespace envhost::base64 {

inline constexpr std::string_view alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

inline std::string encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '=');
  char* out = text.data();
  for (std::size_t at = 0; at < bytes.size(); at += 3, out += 4) {
    const std::size_t count = bytes.size() - at;
    const auto byte = [&](std::size_t index) -> std::uint32_t {
      return index < count ? static_cast<unsigned char>(bytes[at + index]) : 0;
    };
    const std::uint32_t group = byte(0) << 16U | byte(1) << 8U | byte(2);
    out[0] = alphabet[group >> 18U];
    out[1] = alphabet[group >> 12U & 63U];
    out[2] = count > 1 ? alphabet[group >> 6U & 63U] : '=';
    out[3] = count > 2 ? alphabet[group & 63U] : '=';
  }
  return text;
}

// Accepts line breaks, spaces and missing padding. Throws invalid_argument for other mistakes.
inline std::string decode(std::string text) {
  static constexpr auto values = [] {
    std::array<std::uint8_t, 256> table{};
    table.fill(alphabet.size());
    for (std::uint8_t value = 0; const char letter : alphabet) {
      table.at(letter) = value++;
    }
    return table;
  }();
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) {
    text.pop_back();
  }
  // Decode in place, since the bytes are always fewer than the characters.
  std::size_t read = 0;
  std::size_t written = 0;
  for (std::uint32_t bits = 0; read < text.size(); ++read) {
    const std::uint8_t value = values[static_cast<unsigned char>(text[read])];
    if (value == alphabet.size()) {
      break;
    }
    bits = bits << 6U | value;
    if (read % 4 != 0) {
      text[written++] = static_cast<char>(bits >> (6 - (read % 4 * 2)));
    }
  }
  if (read != text.size() || read % 4 == 1) {
    throw Error{Code::invalid_argument,
                "the content is not valid base64 (at character " + std::to_string(read + 1) + ")"};
  }
  text.resize(written);
  return text;
}

}  // namespace envhost::base64
