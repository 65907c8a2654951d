// The decoder that both ends of a guest stream use.
#include "harness.hpp"
#include "wire/frame.hpp"

namespace envhost::fuzz {
namespace {

struct Decoded {
  std::string encoded_again;
  bool refused = false;

  bool operator==(const Decoded&) const = default;
};

void check_payload(const wire::Frame& frame) {
  require(frame.payload.size() <= wire::max_payload, "no payload is over the limit");
  if (frame.type == wire::Type::credit) {
    require(wire::credit_payload(wire::credit_in(frame.payload)) == frame.payload,
            "a credit encodes to its own bytes");
  } else if (frame.type == wire::Type::request) {
    std::string known{frame.payload};
    const wire::Request request = wire::decode_request(frame.payload);
    known[0] &= 3;  // the flags that mean something
    require(wire::encode(request) == known, "a request encodes to its own bytes");
  }
}

Decoded decode(std::string_view bytes, Cut cut) {
  Decoded decoded;
  const MemoryWatch memory;
  wire::Decoder decoder;
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      const std::span<char> space = decoder.space();
      require(!space.empty(), "there is always room to read, since 0 bytes mean the end");
      decoder.fill(pieces.read(space));
      while (const std::optional<wire::Frame> frame = decoder.next()) {
        check_payload(*frame);
        wire::encode(*frame, decoded.encoded_again);
      }
      memory.require_under(3 * wire::max_payload + decoded.encoded_again.capacity());
    }
  } catch (const Error& error) {
    require(error.code() == Code::unavailable, "a damaged stream is unavailable");
    decoded.refused = true;
  }
  return decoded;
}

}  // namespace

void test(std::string_view input) {
  require(input.starts_with(same_however_cut(input, decode).encoded_again),
          "frames encode to their own bytes");

  std::string stream;
  wire::send_message(wire::Type::result, 1, input,
                     [&](const wire::Frame& frame) { wire::encode(frame, stream); });
  require(decode(stream, Cut::often) == Decoded{stream}, "what is encoded decodes");
}

}  // namespace envhost::fuzz
