#include "harness.hpp"

#include <charconv>

// From <sanitizer/allocator_interface.h>, which g++ lacks.
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();

namespace envhost::fuzz {
namespace {

const std::string run(4 * limits::kib, filler);

std::string expanded(std::string_view input) {
  std::string bytes;
  std::size_t filler_left = 600 * limits::kib;
  for (std::size_t at = 0; (at = input.find("<*")) != std::string_view::npos;) {
    bytes += input.substr(0, at);
    input.remove_prefix(at + 2);
    std::size_t count = 0;
    const char* end = std::from_chars(input.begin(), input.end(), count).ptr;
    if (end == input.end() || *end != '>' || count > filler_left) {
      bytes += "<*";
      continue;
    }
    bytes.append(count, filler);
    filler_left -= count;
    input = {end + 1, input.end()};
  }
  return bytes.append(input);
}

}  // namespace

std::string_view Pieces::next(std::size_t most) {
  std::size_t size = most;
  if (cut_ == Cut::often) {
    size = 1 + dice_.below(dice_.below(4) == 0 ? 64 : 3);
    // A run of filler would take thousands of pieces, which are all alike.
    for (std::size_t step = run.size(); step >= 16; step /= 16) {
      while (size < std::min(most, rest_.size()) &&
             rest_.substr(size).starts_with(std::string_view{run}.substr(0, step))) {
        size += step;
      }
    }
  }
  const std::string_view piece = rest_.substr(0, std::min(size, most));
  rest_.remove_prefix(piece.size());
  return piece;
}

std::size_t Pieces::read(std::span<char> buffer) {
  return next(buffer.size()).copy(buffer.data(), buffer.size());
}

MemoryWatch::MemoryWatch() : start_{__sanitizer_get_current_allocated_bytes()} {}

void MemoryWatch::require_under(std::size_t bytes) const {
  constexpr std::size_t for_libfuzzer = 16 * limits::kib;  // it has a thread of its own
  require(__sanitizer_get_current_allocated_bytes() < start_ + bytes + for_libfuzzer,
          "memory is bounded");
}

}  // namespace envhost::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  envhost::fuzz::test(envhost::fuzz::expanded({reinterpret_cast<const char*>(data), size}));
  return 0;
}
