// Base64 for the few places where bytes must sit inside JSON.
#pragma once

#include <boost/beast/core/detail/base64.hpp>
#include <envhost/error.hpp>
#include <string>
#include <string_view>

namespace envhost::base64 {

inline std::string encode(std::string_view bytes) {
  namespace codec = boost::beast::detail::base64;
  std::string text(codec::encoded_size(bytes.size()), '\0');
  text.resize(codec::encode(text.data(), bytes.data(), bytes.size()));
  return text;
}

// Line breaks and missing padding are fine.
inline std::string decode(std::string text) {
  namespace codec = boost::beast::detail::base64;
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) {
    text.pop_back();
  }
  std::string bytes(codec::decoded_size(text.size()) + 3, '\0');
  const auto [written, read] = codec::decode(bytes.data(), text.data(), text.size());
  if (read != text.size() || read % 4 == 1) {
    throw Error{Code::invalid_argument,
                "the content is not valid base64 (at character " + std::to_string(read + 1) + ")"};
  }
  bytes.resize(written);
  return bytes;
}

}  // namespace envhost::base64
