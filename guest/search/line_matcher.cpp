#include "guest/search/line_matcher.hpp"

#include <re2/re2.h>

#include <cstring>

namespace envhost::guest {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::size_t longest_pattern = 16 * limits::kib;
constexpr std::size_t first_buffer = 256 * limits::kib;
constexpr std::size_t longest_line = 16 * limits::mib;  // a longer one is searched in pieces
constexpr std::size_t longest_shown = 400;

std::string excerpt(std::string_view line, std::size_t match) {
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  if (line.size() <= longest_shown) {
    return std::string{line};
  }
  const std::size_t start = match > longest_shown / 4 ? match - (longest_shown / 4) : 0;
  const std::string_view part =
      utf8::without_partial_end(utf8::without_partial_start(line.substr(start, longest_shown)));
  return (start > 0 ? "..." : "") + std::string{part} +
         (start + longest_shown < line.size() ? "..." : "");
}

// Lets $ match before a CRLF too. Where that could be wrong, in a class or a quote, it stays.
std::string with_crlf_ends(std::string_view pattern) {
  if (pattern.find("\\Q") != none) {
    return std::string{pattern};
  }
  std::string changed;
  std::size_t class_start = none;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    std::size_t size = c == '\\' ? 2 : 1;
    if (c == '[' && class_start == none) {
      class_start = at + (pattern.substr(at + 1).starts_with('^') ? 2 : 1);
    } else if (pattern.substr(at).starts_with("[:") && pattern.find(":]", at) != none) {
      size = pattern.find(":]", at) + 2 - at;
    } else if (c == ']' && at > class_start) {
      class_start = none;
    }
    changed += c == '$' && class_start == none ? "(?:\\r?$)" : pattern.substr(at, size);
    at += size - 1;
  }
  return changed;
}

}  // namespace

LineMatcher::LineMatcher(const SearchFiles& request) : literal_{request.pattern} {
  if (literal_.empty() || literal_.size() > longest_pattern || literal_.find('\n') != none) {
    throw Error{Code::invalid_argument,
                "the pattern must have 1 to 16384 bytes and no line break: lines are searched one "
                "at a time"};
  }
  if (!request.regex && !request.ignore_case) {
    return;
  }
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_nl(true);
  options.set_never_capture(true);
  options.set_case_sensitive(!request.ignore_case);
  const std::string pattern = request.regex ? with_crlf_ends(literal_) : RE2::QuoteMeta(literal_);
  expression_ = std::make_unique<RE2>("(?m)" + pattern, options);
  if (!expression_->ok()) {
    throw Error{Code::invalid_argument,
                "the pattern is not a regular expression in RE2 syntax, which has no lookaround "
                "or backreferences: " +
                    RE2{literal_, options}.error()};
  }
}

LineMatcher::~LineMatcher() = default;

std::size_t LineMatcher::find(std::string_view text, std::size_t from) const {
  if (!expression_) {
    const void* found =
        ::memmem(text.data() + from, text.size() - from, literal_.data(), literal_.size());
    return found == nullptr ? none : static_cast<const char*>(found) - text.data();
  }
  re2::StringPiece match;
  const bool found =
      expression_->Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1);
  return found ? match.data() - text.data() : none;
}

void LineMatcher::search(int file, const Call& call, const std::function<bool(SearchMatch)>& take) {
  buffer_.resize(std::max(buffer_.size(), first_buffer));
  std::int64_t line = 1;
  std::size_t held = 0;
  for (bool ended = false; !ended;) {
    const std::span space = std::span{buffer_}.subspan(held);
    const std::size_t count = read_some(file, space);
    if (std::memchr(space.data(), 0, count) != nullptr) {
      break;
    }
    held += count;
    ended = count < space.size();
    std::string_view text{buffer_.data(), held};
    if (const std::size_t last_break = ended ? none : text.rfind('\n'); last_break != none) {
      text = text.substr(0, last_break + 1);
    } else if (!ended && buffer_.size() < longest_line) {
      buffer_.resize(2 * buffer_.size());
      continue;
    }
    std::size_t counted = 0;
    for (std::size_t from = 0, at = 0; from < text.size() && (at = find(text, from)) != none;) {
      const std::size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
      const std::size_t end = std::min(text.find('\n', at), text.size());
      if (start == text.size()) {
        break;  // an empty match after the last line break is on no line
      }
      line += std::count(text.begin() + counted, text.begin() + start, '\n');
      counted = start;
      if (!take({.line = line, .text = excerpt(text.substr(start, end - start), at - start)})) {
        return;
      }
      from = end + 1;
    }
    if (!ended) {
      line += std::count(text.begin() + counted, text.end(), '\n');
      held -= text.size();
      std::memmove(buffer_.data(), buffer_.data() + text.size(), held);
      call.throw_if_cancelled();
    }
  }
}

}  // namespace envhost::guest
