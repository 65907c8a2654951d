// Connect's framing, as the E2B backend reads it.
#include "cloud/connect_frames.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

// The frames encoded again, and whether the rest was refused.
std::pair<std::string, bool> decode(std::string_view bytes, Cut cut) {
  std::string frames;
  const MemoryWatch memory;
  e2b::ConnectDecoder decoder;
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      decoder.feed(pieces.next());
      while (const std::optional<e2b::ConnectFrame> frame = decoder.next()) {
        frames += encode(*frame);
      }
      memory.require_under(2 * bytes.size() + frames.capacity());
    }
  } catch (const Error&) {
    return {frames, true};
  }
  return {frames, false};
}

}  // namespace

void test(std::string_view input) {
  require(input.starts_with(same_however_cut(input, decode).first),
          "frames encode to their own bytes");
  const std::string stream =
      encode(e2b::ConnectFrame{.text = input}) + encode(e2b::ConnectFrame{.is_last = true});
  require(decode(stream, Cut::often) == std::pair{stream, false}, "what is encoded decodes");
}

}  // namespace envhost::fuzz
