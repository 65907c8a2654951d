// The framing of Connect's streams: a flag byte, a big-endian size and that much JSON.
#pragma once

#include <boost/endian/conversion.hpp>
#include <envhost/error.hpp>
#include <envhost/limits.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::e2b {

struct ConnectFrame {
  bool is_last = false;
  std::string_view text;
};

inline std::string encode(const ConnectFrame& frame) {
  std::array<unsigned char, 5> header{static_cast<unsigned char>(frame.is_last ? 2 : 0)};
  boost::endian::store_big_u32(&header[1], static_cast<std::uint32_t>(frame.text.size()));
  return std::string{header.begin(), header.end()}.append(frame.text);
}

class ConnectDecoder {
 public:
  static constexpr std::size_t max_frame_bytes = 16 * limits::mib;

  void feed(std::string_view bytes) {
    buffer_.erase(0, taken_);
    taken_ = 0;
    buffer_ += bytes;
  }

  // The frame's text is valid until the next feed().
  std::optional<ConnectFrame> next() {
    constexpr std::size_t header_bytes = 5;
    const std::string_view rest = std::string_view{buffer_}.substr(taken_);
    if (rest.size() < header_bytes) {
      return {};
    }
    const std::size_t size =
        boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&rest[1]));
    if (rest[0] != 0 && rest[0] != 2) {
      throw Error{Code::unavailable,
                  "the sandbox's answer is not a Connect stream; check [e2b] sandbox_url"};
    }
    if (size > max_frame_bytes) {
      throw Error{Code::unavailable, "the sandbox sent a message of over 16 MiB"};
    }
    if (rest.size() < header_bytes + size) {
      return {};
    }
    taken_ += header_bytes + size;
    return ConnectFrame{rest[0] == 2, rest.substr(header_bytes, size)};
  }

 private:
  std::string buffer_;
  std::size_t taken_ = 0;
};

}  // namespace envhost::e2b
