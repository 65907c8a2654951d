// Commands and files hold any bytes; JSON holds only UTF-8.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace envhost::utf8 {

inline constexpr std::string_view replacement = "\xEF\xBF\xBD";

inline bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80;
}

struct Sequence {
  std::size_t wanted;  // the length that the first byte announces; 0 if it starts nothing
  std::size_t valid;   // how many bytes of it are there and right
  [[nodiscard]] bool whole() const { return wanted != 0 && wanted == valid; }
};

// Looks at the first character of a text that is not empty (Unicode, table 3-7).
inline Sequence first_sequence(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    return {1, 1};
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return {0, 0};
  }
  const std::size_t wanted = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  std::size_t valid = 1;
  for (; valid < wanted && valid < text.size(); ++valid) {
    const auto byte = static_cast<unsigned char>(text[valid]);
    if (byte < low || byte > high) {
      break;
    }
    low = 0x80;
    high = 0xBF;
  }
  return {wanted, valid};
}

inline std::size_t valid_prefix(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size()) {
    std::uint64_t word = 0;
    if (text.size() - at >= sizeof word) {
      std::memcpy(&word, text.data() + at, sizeof word);
      if ((word & 0x8080808080808080U) == 0) {
        at += sizeof word;
        continue;
      }
    }
    const Sequence sequence = first_sequence(text.substr(at));
    if (!sequence.whole()) {
      break;
    }
    at += sequence.wanted;
  }
  return at;
}

inline bool is_valid(std::string_view text) { return valid_prefix(text) == text.size(); }

// Puts U+FFFD in place of each broken sequence. True if there was one.
inline bool repair(std::string& text) {
  if (is_valid(text)) {
    return false;
  }
  std::string repaired;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t good = valid_prefix(rest);
    repaired += rest.substr(0, good);
    rest.remove_prefix(good);
    if (!rest.empty()) {
      repaired += replacement;
      const std::size_t broken = first_sequence(rest).valid;
      rest.remove_prefix(broken == 0 ? 1 : broken);
    }
  }
  text = std::move(repaired);
  return true;
}

// Leaves off a last character that more bytes could still complete.
inline std::string_view without_partial_end(std::string_view text) {
  for (std::size_t back = 1; back <= 3 && back <= text.size(); ++back) {
    const std::string_view tail = text.substr(text.size() - back);
    if (!is_continuation(tail[0])) {
      const Sequence sequence = first_sequence(tail);
      const bool partial = sequence.valid == back && sequence.wanted > back;
      return partial ? text.substr(0, text.size() - back) : text;
    }
  }
  return text;
}

// Leaves off the rest of a character whose start was cut away.
inline std::string_view without_partial_start(std::string_view text) {
  for (int skipped = 0; skipped < 3 && !text.empty() && is_continuation(text[0]); ++skipped) {
    text.remove_prefix(1);
  }
  return text;
}

// Turns chunks of bytes into valid text, holding back a character split between two of them.
class Decoder {
 public:
  std::string feed(std::string_view bytes) {
    held_ += bytes;
    std::string text{without_partial_end(held_)};
    held_.erase(0, text.size());
    repair(text);
    return text;
  }

  std::string finish() {
    std::string text;
    text.swap(held_);
    repair(text);
    return text;
  }

 private:
  std::string held_;
};

}  // namespace envhost::utf8
