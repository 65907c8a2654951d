// What a fuzz target is made of: its entry, its checks, and ways to cut its input.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <envhost/call.hpp>
#include <envhost/limits.hpp>
#include <random>

namespace envhost::fuzz {

// Each target defines it. In the input, "<*N>" has become N filler bytes, so that a short one can
// reach a size limit.
void test(std::string_view input);

inline constexpr char filler = 'x';

inline void require(bool holds, const char* property) {
  if (!holds) {
    std::fprintf(stderr, "broken property: %s\n", property);
    std::abort();
  }
}

// Chance that follows from the input, so that a finding can be run again.
class Dice {
 public:
  explicit Dice(std::string_view input) : engine_(std::hash<std::string_view>{}(input)) {}

  std::size_t below(std::size_t end) { return engine_() % end; }

 private:
  std::minstd_rand engine_;
};

enum class Cut : std::uint8_t { seldom, often };

// Hands out borrowed bytes, in pieces of at most 64 KiB.
class Pieces final : public Source {
 public:
  Pieces(std::string_view bytes, Cut cut) : rest_{bytes}, cut_{cut}, dice_{bytes} {}

  // Empty at the end.
  std::string_view next(std::size_t most = 64 * limits::kib);
  std::size_t read(std::span<char> buffer) override;
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  Cut cut_;
  Dice dice_;
};

// `parse` is a Result(std::string_view, Cut).
auto same_however_cut(std::string_view bytes, const auto& parse) {
  auto result = parse(bytes, Cut::seldom);
  require(result == parse(bytes, Cut::often), "the result is the same however the input is cut");
  return result;
}

// Measures the heap from its own creation on.
class MemoryWatch {
 public:
  MemoryWatch();
  void require_under(std::size_t bytes) const;

 private:
  std::size_t start_;
};

}  // namespace envhost::fuzz
