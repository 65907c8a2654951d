// Takes the engine's framing off a container's output: a stream number, three zero bytes and a
// big-endian length come before each piece, and the whole may be cut anywhere.
#pragma once

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cstring>
#include <span>

namespace envhost::docker {

class Demultiplexer {
 public:
  // Moves the payloads to the front of `bytes`, and returns their length.
  std::size_t unwrap(std::span<char> bytes, bool keep_stderr) {
    constexpr unsigned char standard_output = 1;
    std::size_t kept = 0;
    for (std::size_t at = 0; at < bytes.size();) {
      if (payload_left_ == 0) {
        header_.at(header_size_++) = static_cast<unsigned char>(bytes[at++]);
        if (header_size_ == header_.size()) {
          header_size_ = 0;
          payload_left_ = boost::endian::load_big_u32(&header_[4]);
        }
        continue;
      }
      const std::size_t count = std::min(payload_left_, bytes.size() - at);
      if (keep_stderr || header_[0] == standard_output) {
        std::memmove(&bytes[kept], &bytes[at], count);
        kept += count;
      }
      at += count;
      payload_left_ -= count;
    }
    return kept;
  }

 private:
  std::array<unsigned char, 8> header_{};
  std::size_t header_size_ = 0;
  std::size_t payload_left_ = 0;
};

}  // namespace envhost::docker
