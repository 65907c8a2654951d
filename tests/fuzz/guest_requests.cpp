// Requests whose parts are interleaved, put together by a guest that has room for few of them.
#include <map>

#include "guest/server/request_assembler.hpp"
#include "harness.hpp"

namespace envhost::fuzz {
namespace {

constexpr std::size_t room = 100 * limits::kib;

class Comparison {
 public:
  void accept(const wire::Frame& frame) {
    const bool has_parts = frame.type == wire::Type::part || sent_.contains(frame.call);
    sent_[frame.call] += frame.payload;
    unfinished_ += frame.payload.size();
    was_full_ = was_full_ || unfinished_ > room;
    if (frame.type == wire::Type::part) {
      assembler_.add(frame);
      return;
    }
    const std::string whole = std::move(sent_.extract(frame.call).mapped());
    const std::optional<std::string> request = assembler_.finish(frame);
    require(request ? *request == whole : was_full_ && has_parts,
            "a request arrives whole, or is dropped for want of room");
    require(!request || whole.size() <= room, "no more is held than there is room for");
    unfinished_ -= whole.size();
    was_full_ = was_full_ && !sent_.empty();  // all the room must be back then
  }

 private:
  guest::RequestAssembler assembler_{room};
  std::map<std::uint32_t, std::string> sent_;
  std::size_t unfinished_ = 0;
  bool was_full_ = false;
};

}  // namespace

void test(std::string_view input) {
  Comparison comparison;
  wire::Decoder decoder;
  try {
    for (Pieces pieces{input, Cut::seldom}; !pieces.empty();) {
      decoder.fill(pieces.read(decoder.space()));
      while (const std::optional<wire::Frame> frame = decoder.next()) {
        if (frame->type == wire::Type::part || frame->type == wire::Type::request) {
          comparison.accept(*frame);
        }
      }
    }
  } catch (const Error& error) {
    require(error.code() == Code::unavailable, "what is no frame ends the stream");
  }
}

}  // namespace envhost::fuzz
