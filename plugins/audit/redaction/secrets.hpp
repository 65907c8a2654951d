// Finds and redacts secret values, also where a cut leaves only a part of one in the text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace envhost::audit {

class Secrets {
 public:
  static constexpr std::string_view mark = "[redacted]";
  static constexpr std::size_t fewest_bytes = 4;
  static constexpr std::size_t most_bytes = 16384;
  static constexpr std::size_t most_values = 256;

  // The ends at which the text was cut, so that a secret may continue beyond them.
  struct Cuts {
    bool start = false;
    bool end = false;
  };

  struct Range {
    std::size_t from = 0;
    std::size_t to = 0;
    bool follows_mark = false;  // a secret that began before `from` needs no second mark
  };

  // Throws Error for a value that is too short or too long.
  explicit Secrets(const std::vector<std::string>& values);

  [[nodiscard]] bool empty() const { return values_.empty(); }
  [[nodiscard]] std::size_t longest() const { return longest_; }

  // Secrets that overlap share one mark.
  [[nodiscard]] std::string redacted(std::string_view text) const { return redacted(text, {}); }
  [[nodiscard]] std::string redacted(std::string_view text, Cuts cuts) const;

  // Appends that range to `out`, redacted; the rest of `text` is context. Returns where to go on,
  // which is past the range if it ends inside a secret.
  std::size_t copy(std::string_view text, Range range, std::string& out) const;

  // How many bytes at the end of `text` could be the start of a secret.
  [[nodiscard]] std::size_t partial_suffix_size(std::string_view text) const;
  // How many bytes at the start of `text` could belong to a secret that began earlier.
  [[nodiscard]] std::size_t partial_prefix_size(std::string_view text) const;

 private:
  // Where each secret starts and ends, in order, also with colours inside it.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> places_in(
      std::string_view text) const;
  [[nodiscard]] std::size_t exact_suffix_size(std::string_view text) const;
  [[nodiscard]] std::size_t exact_prefix_size(std::string_view text) const;

  std::vector<std::string> values_;
  std::size_t longest_ = 0;
};

// Redacts a stream, with the same outcome wherever it is split.
class StreamRedactor {
 public:
  explicit StreamRedactor(const Secrets& secrets) : secrets_{&secrets} {}

  // Holds back only what could be the start of a secret.
  std::string feed(std::string_view bytes);
  std::string finish() { return release(held_.size()); }

 private:
  std::string release(std::size_t count);

  const Secrets* secrets_;
  std::string held_;
  std::size_t marked_ = 0;  // the first bytes of held_, for which a mark has been sent
};

}  // namespace envhost::audit
