#include "host/mcp/image_format.hpp"

#include <algorithm>
#include <array>
#include <boost/crc.hpp>
#include <stdexcept>

namespace envhost::host::mcp {
namespace {

// Throws out_of_range at the end of the bytes.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_{bytes} {}

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_ = rest_.substr(count);
    return taken;
  }

  std::uint32_t big(std::size_t size) {
    std::uint32_t number = 0;
    for (const unsigned char byte : take(size)) {
      number = (number << 8U) | byte;
    }
    return number;
  }

  std::uint32_t little(std::size_t size) {
    std::uint32_t number = 0;
    for (std::size_t place = 0; place < size; ++place) {
      number |= big(1) << (8 * place);
    }
    return number;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// Each of these fills in the size, and returns whether it came to the image's end.

bool walk_png(ByteReader file, ImageFacts& image) {
  file.take(8);
  for (bool has_pixels = false;;) {
    const std::string_view chunk = file.take(std::size_t{file.big(4)} + 4);
    boost::crc_32_type checksum;
    checksum.process_bytes(chunk.data(), chunk.size());
    if (file.big(4) != checksum.checksum()) {
      return false;
    }
    if (chunk.starts_with("IHDR")) {
      ByteReader header{chunk.substr(4)};
      image.width = header.big(4);
      image.height = header.big(4);
    } else if (chunk == "IEND") {
      return has_pixels;
    }
    has_pixels = has_pixels || chunk.starts_with("IDAT");
  }
}

bool walk_jpeg(ByteReader file, ImageFacts& image) {
  for (bool has_pixels = false;;) {
    // Compressed pixels lie between the markers, and have a zero after each FF of their own.
    file.take(file.rest().find('\xFF'));
    file.take(file.rest().find_first_not_of('\xFF'));
    const std::uint32_t marker = file.big(1);
    if (marker == 0xD9) {
      return has_pixels;
    }
    if (marker <= 1 || (marker >= 0xD0 && marker <= 0xD8)) {
      continue;
    }
    ByteReader segment{file.take(file.big(2) - 2)};
    if ((marker & 0xF0U) == 0xC0 && marker != 0xC4 && marker != 0xC8 && marker != 0xCC) {
      segment.take(1);
      image.height = segment.big(2);
      image.width = segment.big(2);
    }
    has_pixels = has_pixels || marker == 0xDA;
  }
}

bool walk_gif(ByteReader file, ImageFacts& image) {
  const auto skip_colours = [&](std::uint32_t flags) {
    file.take((flags & 0x80U) != 0 ? std::size_t{6} << (flags & 7U) : 0);
  };
  file.take(6);
  image.width = file.little(2);
  image.height = file.little(2);
  skip_colours(file.big(3) >> 16U);
  for (bool has_pixels = false;;) {
    const std::uint32_t kind = file.big(1);
    if (kind == ',') {
      file.take(8);
      skip_colours(file.big(1));
      has_pixels = true;
    } else if (kind != '!') {
      return kind == ';' && has_pixels;
    }
    file.take(1);
    while (!file.take(file.big(1)).empty()) {
    }
  }
}

bool walk_webp(ByteReader file, ImageFacts& image) {
  file.take(4);
  ByteReader body{file.take(file.little(4))};
  body.take(4);
  const std::string_view kind = body.take(4);
  ByteReader chunk{body.take(body.little(4))};
  if (kind == "VP8X") {
    chunk.take(4);
    image.width = chunk.little(3) + 1;
    image.height = chunk.little(3) + 1;
  } else if (kind == "VP8L") {
    chunk.take(1);
    const std::uint32_t sides = chunk.little(4);
    image.width = (sides & 0x3FFFU) + 1;
    image.height = ((sides >> 14U) & 0x3FFFU) + 1;
  } else if (kind == "VP8 ") {
    chunk.take(6);
    image.width = chunk.little(2) & 0x3FFFU;
    image.height = chunk.little(2) & 0x3FFFU;
  }
  return true;
}

struct Format {
  std::string_view mime_type;
  std::string_view magic;  // ? is any byte
  bool (*walk)(ByteReader, ImageFacts&);
};

constexpr std::array formats{Format{"image/png", "\x89PNG\r\n\x1A\n", walk_png},
                             Format{"image/jpeg", "\xFF\xD8\xFF", walk_jpeg},
                             Format{"image/gif", "GIF8?a", walk_gif},
                             Format{"image/webp", "RIFF????WEBP", walk_webp}};

}  // namespace

std::optional<ImageFacts> examine_image(std::string_view bytes) {
  const auto* format = std::ranges::find_if(formats, [&](const Format& one) {
    return std::ranges::equal(
        one.magic, bytes.substr(0, one.magic.size()),
        [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  if (format == formats.end()) {
    return {};
  }
  ImageFacts image{format->mime_type};
  try {
    image.is_whole = format->walk(ByteReader{bytes}, image) && image.width > 0 && image.height > 0;
  } catch (const std::out_of_range&) {
    image.is_whole = false;
  }
  return image;
}

}  // namespace envhost::host::mcp
