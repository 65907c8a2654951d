// Finds the lines of a file that match a search's pattern.
#pragma once

#include <re2/re2.h>

#include <envhost/operations/search.hpp>
#include <functional>
#include <memory>

#include "guest/files/regular_file.hpp"
#include "guest/files/text_codec.hpp"
#include "guest/search/required_words.hpp"

namespace envhost::guest {

// Each thread needs its own matcher, because threads that share an RE2 object wait for each other.
class LineMatcher {
 public:
  // Takes a match that has no path yet, and returns whether more are wanted.
  using Take = std::function<bool(SearchMatch)>;

  enum class Outcome : std::uint8_t {
    searched,
    binary,
    not_utf8,  // it was searched as bytes, so a match may have been missed or misshown
  };

  LineMatcher(const SearchFiles& request, const Call& call, const TextCodec& codec);

  Outcome search(const RegularFile& file, const Take& take);

 private:
  // Where a search of one file stands.
  struct Progress {
    std::int64_t line = 1;
    bool is_utf8 = true;
  };

  std::optional<std::string> converted_text(const RegularFile& file) const;
  Outcome search_as_it_is(const RegularFile& file, const Take& take);
  bool search_lines(std::span<char> block, Progress& progress, const Take& take) const;
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t from, bool is_plain) const;

  const SearchFiles& request_;
  const Call& call_;
  const TextCodec& codec_;
  bool needs_utf8_;  // whether the pattern could miss what another encoding spells otherwise
  std::unique_ptr<re2::RE2> expression_;
  std::optional<RequiredWords> required_;
  std::string buffer_;
};

}  // namespace envhost::guest
