// How the guest has the host convert text to and from a call's `charset`.
//
// The guest is a static program that runs in any image, so it cannot load iconv's modules. A call
// with a charset has no bytes of its own to stream, so its two streams carry conversions instead:
// the guest writes a request as output, and reads the reply as input. Each message is a kind, a
// 32-bit little-endian size, and that many bytes.
#pragma once

#include <boost/endian/conversion.hpp>
#include <envhost/limits.hpp>
#include <string>

namespace envhost::wire {

enum class ConversionKind : char {
  decode = 'd',  // from the charset to UTF-8
  encode = 'e',
  converted = 'c',
  invalid = 'i',  // the bytes are the offset, in decimal, at which the conversion failed
};

inline constexpr std::size_t conversion_header_size = 5;
inline constexpr std::size_t max_conversion_bytes = 512 * limits::mib;

inline std::string conversion_header(ConversionKind kind, std::size_t size) {
  std::string header(conversion_header_size, static_cast<char>(kind));
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(&header[1]),
                                  static_cast<std::uint32_t>(size));
  return header;
}

inline std::size_t conversion_size(std::string_view header) {
  return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(&header[1]));
}

}  // namespace envhost::wire
