// The framing of a container's output, against a reader that sees all of it at once.
#include "engine/demultiplexer.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

std::string payloads_in(std::string_view bytes, bool keep_stderr) {
  std::string payloads;
  while (bytes.size() >= 8) {
    std::size_t size = 0;
    for (const char byte : bytes.substr(4, 4)) {
      size = size * 256 + static_cast<unsigned char>(byte);
    }
    const std::string_view payload = bytes.substr(8, size);
    payloads += keep_stderr || bytes[0] == 1 ? payload : "";
    bytes.remove_prefix(8 + payload.size());
  }
  return payloads;
}

}  // namespace

void test(std::string_view input) {
  for (const bool keep_stderr : {false, true}) {
    const auto unwrap = [&](std::string_view bytes, Cut cut) {
      std::string payloads;
      docker::Demultiplexer demultiplexer;
      for (Pieces pieces{bytes, cut}; !pieces.empty();) {
        const std::string_view piece = pieces.next();
        std::vector<char> buffer(piece.begin(), piece.end());  // no spare byte to overrun into
        payloads.append(buffer.data(), demultiplexer.unwrap(buffer, keep_stderr));
      }
      return payloads;
    };
    require(same_however_cut(input, unwrap) == payloads_in(input, keep_stderr),
            "the payloads come out, and nothing else");
  }
}

}  // namespace envhost::fuzz
