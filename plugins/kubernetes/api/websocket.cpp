#include "api/websocket.hpp"

#include <nettle/sha1.h>

#include <bit>
#include <cstring>
#include <envhost/base64.hpp>
#include <utility>

namespace envhost::kubernetes::websocket {
namespace {

constexpr unsigned final_bit = 0x80;
constexpr unsigned reserved_bits = 0x70;
constexpr unsigned opcode_bits = 0x0f;
constexpr unsigned mask_bit = 0x80;
constexpr unsigned longest_short = 125;
constexpr unsigned two_byte_size = 126;
constexpr unsigned eight_byte_size = 127;

void require(bool holds, const char* otherwise) {
  if (!holds) {
    throw Error{Code::unavailable, std::string{"the WebSocket stream has "} + otherwise};
  }
}

void apply_mask(std::string& bytes, std::size_t at, Mask mask) {
  const std::array<Mask, 2> twice{mask, mask};
  const auto wide_mask = std::bit_cast<std::uint64_t>(twice);
  for (std::uint64_t word = 0; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, &bytes[at], sizeof word);
    word ^= wide_mask;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  for (std::size_t index = 0; at < bytes.size(); ++at, ++index) {
    bytes[at] ^= mask[index % mask.size()];
  }
}

}  // namespace

std::string frame(Opcode opcode, Mask mask, std::string_view first, std::string_view rest) {
  constexpr std::size_t longest_head = 14;
  const std::uint64_t size = first.size() + rest.size();
  std::string bytes;
  bytes.reserve(longest_head + size);
  bytes += static_cast<char>(final_bit | static_cast<unsigned>(opcode));
  if (size <= longest_short) {
    bytes += static_cast<char>(mask_bit | size);
  } else {
    const bool is_long = size > 0xffff;
    bytes += static_cast<char>(mask_bit | (is_long ? eight_byte_size : two_byte_size));
    for (int shift = is_long ? 56 : 8; shift >= 0; shift -= 8) {
      bytes += static_cast<char>(size >> shift);
    }
  }
  bytes.append(mask.data(), mask.size()).append(first).append(rest);
  apply_mask(bytes, bytes.size() - size, mask);
  return bytes;
}

std::string accept_key(std::string_view key) {
  const std::string text = std::string{key} + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  sha1_ctx hash{};
  sha1_init(&hash);
  sha1_update(&hash, text.size(), reinterpret_cast<const std::uint8_t*>(text.data()));
  std::string digest(SHA1_DIGEST_SIZE, '\0');
  sha1_digest(&hash, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return base64::encode(digest);
}

std::optional<Piece> Reader::next(std::string_view& input) {
  while (!input.empty()) {
    if (!opcode_) {
      head_ += input.front();
      input.remove_prefix(1);
      if (head_.size() < head_size()) {
        continue;
      }
      begin_frame();
    }
    const Opcode opcode = *opcode_;
    const std::string_view bytes = input.substr(0, left_);
    input.remove_prefix(bytes.size());
    left_ -= bytes.size();
    if (left_ == 0) {
      opcode_.reset();
    }
    if (opcode >= Opcode::close) {
      control_ += bytes;
      if (left_ == 0) {
        return Piece{opcode, control_};
      }
    } else if (!bytes.empty()) {
      return Piece{Opcode::binary, bytes, std::exchange(is_message_new_, false)};
    }
  }
  return {};
}

std::size_t Reader::head_size() const {
  const unsigned size = head_.size() < 2 ? 0 : static_cast<unsigned char>(head_[1]);
  return size == eight_byte_size ? 10 : (size == two_byte_size ? 4 : 2);
}

void Reader::begin_frame() {
  const std::string head = std::exchange(head_, {});
  const unsigned first = static_cast<unsigned char>(head[0]);
  const unsigned second = static_cast<unsigned char>(head[1]);
  require((first & reserved_bits) == 0, "a frame with a reserved bit set");
  require((second & mask_bit) == 0, "a masked frame from the server");
  left_ = second <= longest_short ? second : 0;
  for (const char byte : std::string_view{head}.substr(2)) {
    left_ = left_ << 8 | static_cast<unsigned char>(byte);
  }

  const auto opcode = static_cast<Opcode>(first & opcode_bits);
  const bool is_final = (first & final_bit) != 0;
  if (opcode == Opcode::close || opcode == Opcode::ping || opcode == Opcode::pong) {
    require(is_final && left_ <= longest_short, "a control frame that is split or too long");
    control_.clear();
  } else {
    require(opcode == Opcode::binary || opcode == Opcode::continuation,
            "a frame that is not binary");
    require((opcode == Opcode::continuation) == awaits_fragment_, "a fragment out of order");
    if (opcode == Opcode::binary) {
      message_bytes_ = 0;
      is_message_new_ = true;
    }
    require(left_ <= max_incoming_bytes - message_bytes_, "a message of over 16 MiB");
    message_bytes_ += left_;
    awaits_fragment_ = !is_final;
  }
  opcode_ = opcode;
}

}  // namespace envhost::kubernetes::websocket
