// Turns a file's bytes into UTF-8 and back. An encoding is never guessed: it is the one that the
// file's byte-order mark names, or else the call's charset, or else UTF-8.
#pragma once

#include <envhost/call.hpp>
#include <envhost/limits.hpp>
#include <mutex>

#include "guest/files/regular_file.hpp"
#include "wire/conversion.hpp"

namespace envhost::guest {

// A file is converted or edited in memory, and so has this limit.
inline constexpr std::int64_t max_text_bytes = 64 * limits::mib;

inline constexpr std::string_view charset_advice =
    "give its charset, like windows-1252, CP932 or UTF-16LE";

inline bool is_ascii(std::string_view text) {
  // With a fixed count and no early exit, the compiler takes many bytes at once.
  std::array<char, 32> seen{};
  for (; text.size() >= seen.size(); text.remove_prefix(seen.size())) {
    for (std::size_t lane = 0; lane < seen.size(); ++lane) {
      seen[lane] = static_cast<char>(seen[lane] | text[lane]);
    }
  }
  const auto is_low = [](unsigned char byte) { return byte < 0x80; };
  return std::ranges::all_of(seen, is_low) && std::ranges::all_of(text, is_low);
}

struct ByteOrderMark {
  std::string_view bytes;
  std::string_view name;
  std::size_t unit;  // bytes in a code unit
  bool is_big_endian = false;
};

// Null if there is none.
const ByteOrderMark* mark_at_start_of(std::string_view bytes);

struct TextEncoding {
  const ByteOrderMark* mark = nullptr;
  std::optional<std::string> charset{};  // never beside a mark

  [[nodiscard]] bool is_known() const { return mark != nullptr || charset; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool needs_conversion() const { return name() != "UTF-8"; }
};

// Whether two names differ only in case and punctuation, as utf8 and UTF-8 do.
bool is_same_charset(std::string_view one, std::string_view other);

struct Conversion {
  std::string bytes;
  std::optional<std::size_t> failed_at{};  // an offset in the input
};

// Serves one call. Safe from many threads.
class TextCodec {
 public:
  TextCodec(const Call& call, std::optional<std::string> charset)
      : call_{call}, charset_{std::move(charset)} {}

  // For a new file.
  [[nodiscard]] TextEncoding encoding() const { return {.charset = charset_}; }
  [[nodiscard]] TextEncoding encoding_of(const RegularFile& file) const;

  // Takes a whole file. UTF-8 passes as it is, with its mark and any stray bytes. Other marks go.
  [[nodiscard]] Conversion decode(std::string_view bytes, const TextEncoding& encoding) const;
  // Likewise, but throws an error that names the file as `shown`.
  [[nodiscard]] std::string decode(std::string_view bytes, const TextEncoding& encoding,
                                   const std::string& shown) const;
  // Gives a whole file. Throws if the encoding lacks one of the characters.
  [[nodiscard]] std::string encode(std::string_view text, const TextEncoding& encoding) const;

 private:
  [[nodiscard]] Conversion ask_host(wire::ConversionKind kind, std::string_view bytes) const;

  const Call& call_;
  std::optional<std::string> charset_;
  mutable std::mutex mutex_;
};

}  // namespace envhost::guest
