// The pattern of one line of a .gitignore, matched exactly as git matches it (wildmatch.c, dir.c).
//
// It differs from the globs of find_files, which are meant for people: here ? and [a-z] take one
// byte and not one character, a pattern that is malformed matches nothing, and "./a" is not "a".
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace envhost::guest {

class GitPattern {
 public:
  explicit GitPattern(std::string_view pattern);

  // `path` starts at the folder of the pattern's file.
  [[nodiscard]] bool matches(std::string_view path) const;

 private:
  struct Token {
    enum class Kind : std::uint8_t {
      byte,     // one of `bytes`
      run,      // any number of `bytes`
      folders,  // nothing, or anything that ends in a slash
    };
    Kind kind;
    std::bitset<256> bytes;
  };

  static std::optional<Token> take_token(std::string_view& pattern, bool starts_name);
  [[nodiscard]] bool tokens_match(std::string_view text) const;

  bool is_anchored_;
  bool is_malformed_ = false;
  // The plain text at both ends decides nearly every match, and the tokens take what lies between.
  std::string prefix_;
  std::string suffix_;
  std::vector<Token> tokens_;
};

}  // namespace envhost::guest
