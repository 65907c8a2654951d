#include "guest/search/git_pattern.hpp"

#include <algorithm>
#include <cwctype>

namespace envhost::guest {
namespace {

using ByteSet = std::bitset<256>;

constexpr const char* wildcards = "*?[\\";

ByteSet all_but_slash() { return ByteSet{}.set().reset('/'); }

// Adds a class like [:alpha:], whose name is given. False if there is no such class.
bool add_class(const std::string& name, ByteSet& bytes) {
  const std::wctype_t type = std::wctype(name.c_str());
  for (unsigned byte = 0; type != 0 && byte < 0x80; ++byte) {
    bytes[byte] = bytes[byte] || std::iswctype(byte, type) != 0;
  }
  return type != 0;
}

// Takes one byte, which a backslash may precede.
std::optional<unsigned char> take_byte(std::string_view& pattern) {
  pattern.remove_prefix(pattern.starts_with('\\') ? 1 : 0);
  if (pattern.empty()) {
    return {};
  }
  const auto byte = static_cast<unsigned char>(pattern[0]);
  pattern.remove_prefix(1);
  return byte;
}

// Takes what follows a [, with its ].
std::optional<ByteSet> take_brackets(std::string_view& pattern) {
  const bool is_negated = pattern.starts_with('!') || pattern.starts_with('^');
  pattern.remove_prefix(is_negated ? 1 : 0);
  ByteSet bytes;
  unsigned range_start = 0;  // the byte before, if a range can start with it
  for (bool is_first = true; is_first || !pattern.starts_with(']'); is_first = false) {
    if (const std::size_t end = pattern.find(']');
        pattern.starts_with("[:") && end > 2 && end < pattern.size() && pattern[end - 1] == ':') {
      if (!add_class(std::string{pattern.substr(2, end - 3)}, bytes)) {
        return {};
      }
      pattern.remove_prefix(end + 1);
      range_start = 0;
      continue;
    }
    const bool is_range =
        range_start != 0 && pattern.starts_with('-') && !pattern.starts_with("-]");
    pattern.remove_prefix(is_range ? 1 : 0);
    const std::optional<unsigned char> last = take_byte(pattern);
    if (!last) {
      return {};
    }
    for (unsigned byte = is_range ? range_start : *last; byte <= *last; ++byte) {
      bytes.set(byte);
    }
    range_start = is_range ? 0 : *last;
  }
  pattern.remove_prefix(1);
  return (is_negated ? ~bytes : bytes) & all_but_slash();
}

}  // namespace

GitPattern::GitPattern(std::string_view pattern) {
  pattern.remove_suffix(pattern.ends_with('/') ? 1 : 0);
  is_anchored_ = pattern.find('/') != std::string_view::npos;
  pattern.remove_prefix(pattern.starts_with('/') ? 1 : 0);
  prefix_ = pattern.substr(0, pattern.find_first_of(wildcards));
  pattern.remove_prefix(prefix_.size());
  // Git compares the prefix by itself, and so takes the ** of "d**/a" for a whole name.
  for (bool starts_name = true; pattern.find_first_of(wildcards) != std::string_view::npos;) {
    const std::string_view before = pattern;
    const std::optional<Token> token = take_token(pattern, starts_name);
    if (!token) {
      is_malformed_ = true;
      return;
    }
    tokens_.push_back(*token);
    starts_name = before[before.size() - pattern.size() - 1] == '/';
  }
  suffix_ = pattern;
}

std::optional<GitPattern::Token> GitPattern::take_token(std::string_view& pattern,
                                                        bool starts_name) {
  using Kind = Token::Kind;
  if (const std::size_t stars = std::min(pattern.find_first_not_of('*'), pattern.size());
      stars > 0) {
    pattern.remove_prefix(stars);
    const bool crosses_folders = stars > 1 && starts_name;
    if (crosses_folders && pattern.starts_with('/')) {
      pattern.remove_prefix(1);
      return Token{Kind::folders, {}};
    }
    const bool takes_slashes = crosses_folders && (pattern.empty() || pattern.starts_with("\\/"));
    return Token{Kind::run, takes_slashes ? ByteSet{}.set() : all_but_slash()};
  }
  if (const char first = pattern[0]; first == '?' || first == '[') {
    pattern.remove_prefix(1);
    const std::optional<ByteSet> bytes = first == '?' ? all_but_slash() : take_brackets(pattern);
    return bytes ? std::optional{Token{Kind::byte, *bytes}} : std::nullopt;
  }
  const std::optional<unsigned char> byte = take_byte(pattern);
  return byte ? std::optional{Token{Kind::byte, ByteSet{}.set(*byte)}} : std::nullopt;
}

bool GitPattern::matches(std::string_view path) const {
  path.remove_prefix(is_anchored_ ? 0 : path.rfind('/') + 1);
  const std::size_t plain_size = prefix_.size() + suffix_.size();
  return !is_malformed_ && path.size() >= plain_size && path.starts_with(prefix_) &&
         path.ends_with(suffix_) &&
         tokens_match(path.substr(prefix_.size(), path.size() - plain_size));
}

// Follows all ways to match at once, so that no pattern takes exponential time.
bool GitPattern::tokens_match(std::string_view text) const {
  std::string reached(text.size() + 1, 0);  // whether the tokens so far can end at each offset
  reached[0] = 1;
  for (const Token& token : tokens_) {
    bool was_reached = false;  // the offset before, by the earlier tokens
    bool any_reached = false;
    for (std::size_t at = 0; at <= text.size(); ++at) {
      const bool fits = at > 0 && token.bytes[static_cast<unsigned char>(text[at - 1])];
      const bool is_reached = reached[at] != 0;
      if (token.kind == Token::Kind::byte) {
        reached[at] = static_cast<char>(was_reached && fits);
      } else if (token.kind == Token::Kind::run) {
        reached[at] = static_cast<char>(is_reached || (fits && reached[at - 1] != 0));
      } else {
        reached[at] = static_cast<char>(is_reached || (any_reached && text[at - 1] == '/'));
      }
      was_reached = is_reached;
      any_reached = any_reached || is_reached;
    }
    if (!any_reached) {
      return false;
    }
  }
  return reached.back() != 0;
}

}  // namespace envhost::guest
