#include "guest/search/line_matcher.hpp"

#include <cstring>

#include "text/lines.hpp"

namespace envhost::guest {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::size_t longest_pattern = 16 * limits::kib;
constexpr std::size_t first_buffer = 256 * limits::kib;
constexpr std::size_t longest_line = 16 * limits::mib;  // a longer one is searched in pieces
constexpr std::size_t longest_shown = SearchMatch::longest_text;

std::string excerpt(std::string_view line, std::size_t match) {
  line = without_cr(line);
  if (line.size() <= longest_shown) {
    return std::string{line};
  }
  const std::size_t start = match > longest_shown / 4 ? match - (longest_shown / 4) : 0;
  const std::string_view part =
      utf8::without_partial_end(utf8::without_partial_start(line.substr(start, longest_shown)));
  return (start > 0 ? "..." : "") + std::string{part} +
         (start + longest_shown < line.size() ? "..." : "");
}

// Lets $ match before a CRLF too. A $ in a character class, or in a pattern with \Q, is left alone.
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

std::string as_context(std::string_view line) {
  return std::string{line.size() > longest_shown ? long_line_note : without_cr(line)};
}

// `above` and `below` are the whole lines on either side of the match.
void add_context(SearchMatch& match, std::string_view above, std::string_view below,
                 std::int64_t count) {
  std::vector<std::string>& before = match.before.emplace();
  while (!above.empty() && std::ssize(before) < count) {
    above.remove_suffix(1);
    const std::size_t start = above.rfind('\n') + 1;
    before.insert(before.begin(), as_context(above.substr(start)));
    above = above.substr(0, start);
  }
  std::vector<std::string>& after = match.after.emplace();
  while (!below.empty() && std::ssize(after) < count) {
    after.push_back(as_context(take_line(below)));
  }
}

}  // namespace

LineMatcher::LineMatcher(const SearchFiles& request, const Call& call, const TextCodec& codec)
    : request_{request},
      call_{call},
      codec_{codec},
      needs_utf8_{request.regex || !is_ascii(request.pattern)} {
  const std::string& text = request.pattern;
  if (text.empty() || text.size() > longest_pattern || text.find('\n') != none) {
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
  const std::string pattern = request.regex ? with_crlf_ends(text) : RE2::QuoteMeta(text);
  expression_ = std::make_unique<RE2>("(?m)" + pattern, options);
  if (!expression_->ok()) {
    throw Error{Code::invalid_argument,
                "the pattern is not a regular expression in RE2 syntax, which has no lookaround "
                "or backreferences: " +
                    RE2{text, options}.error()};
  }
  required_ = RequiredWords::of(expression_->pattern(), options);
}

LineMatcher::Outcome LineMatcher::search(const RegularFile& file, const Take& take) {
  if (!request_.charset) {
    if (const Outcome outcome = search_as_it_is(file, take); outcome != Outcome::binary) {
      return outcome;
    }
  }
  if (std::optional<std::string> text = converted_text(file)) {
    Progress progress;
    search_lines(*text, progress, take);
    return Outcome::searched;
  }
  ::lseek(file.fd.get(), 0, SEEK_SET);
  return request_.charset ? search_as_it_is(file, take) : Outcome::binary;
}

// A tree may have files in several encodings, so the charset is only for those that are not UTF-8.
std::optional<std::string> LineMatcher::converted_text(const RegularFile& file) const {
  const TextEncoding encoding = codec_.encoding_of(file);
  if (!encoding.needs_conversion() || file.status.st_size > max_text_bytes) {
    return {};
  }
  const std::string bytes = read_whole(file);
  // The encodings that shift between scripts with ESC, and UTF-16, may pass for UTF-8.
  if (encoding.mark == nullptr && bytes.find_first_of(std::string{'\0', '\x1B'}) == none &&
      utf8::is_valid(bytes)) {
    return {};
  }
  Conversion text = codec_.decode(bytes, encoding);
  return text.failed_at || text.bytes.find('\0') != none ? std::nullopt
                                                         : std::optional{std::move(text.bytes)};
}

LineMatcher::Outcome LineMatcher::search_as_it_is(const RegularFile& file, const Take& take) {
  // Context comes from the block that has the match, so then a file is one block if it can be.
  const auto whole = std::min(static_cast<std::size_t>(file.status.st_size) + 1, longest_line);
  buffer_.resize(std::max({buffer_.size(), first_buffer, request_.context > 0 ? whole : 0}));
  Progress progress;
  std::size_t held = 0;
  for (bool ended = false; !ended;) {
    const std::span space = std::span{buffer_}.subspan(held);
    const std::size_t count = read_some(file.fd.get(), space);
    held += count;
    ended = count < space.size();
    std::string_view text{buffer_.data(), held};
    const ByteOrderMark* mark = progress.line == 1 ? mark_at_start_of(text) : nullptr;
    if (std::memchr(space.data(), 0, count) != nullptr || (mark != nullptr && mark->unit > 1)) {
      return Outcome::binary;
    }
    if (const std::size_t last_break = ended ? none : text.rfind('\n'); last_break != none) {
      text = text.substr(0, last_break + 1);
    } else if (!ended && buffer_.size() < longest_line) {
      buffer_.resize(2 * buffer_.size());
      continue;
    }
    if (!search_lines({buffer_.data(), text.size()}, progress, take)) {
      break;
    }
    if (!ended) {
      progress.line += std::ranges::count(text, '\n');
      held -= text.size();
      std::memmove(buffer_.data(), buffer_.data() + text.size(), held);
      call_.throw_if_cancelled();
    }
  }
  return progress.is_utf8 ? Outcome::searched : Outcome::not_utf8;
}

// Returns false once `take` wants no more. `progress.line` is the number of the block's first line.
bool LineMatcher::search_lines(std::span<char> block, Progress& progress, const Take& take) const {
  std::string_view text{block.data(), block.size()};
  if (line_end_of(text) == '\r') {
    std::ranges::replace(block, '\r', '\n');
  }
  text = progress.line == 1 ? without_utf8_mark(text) : text;
  // Beyond ASCII, a letter may have more cases than two, as K has the kelvin sign.
  const bool is_plain = (required_ || needs_utf8_) && is_ascii(text);
  progress.is_utf8 = progress.is_utf8 && (is_plain || !needs_utf8_ || utf8::is_valid(text));
  std::int64_t line = progress.line;
  std::size_t counted = 0;
  for (std::size_t from = 0, at = 0;
       from < text.size() && (at = find(text, from, is_plain)) != none;) {
    const std::size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
    const std::size_t end = std::min(text.find('\n', at), text.size());
    if (start == text.size()) {
      break;  // an empty match after the last line break is on no line
    }
    line += std::count(text.begin() + counted, text.begin() + start, '\n');
    counted = start;
    from = std::min(end + 1, text.size());
    SearchMatch match{.line = line, .text = excerpt(text.substr(start, end - start), at - start)};
    progress.is_utf8 = progress.is_utf8 && utf8::is_valid(match.text);
    if (request_.context > 0) {
      add_context(match, text.substr(0, start), text.substr(from), request_.context);
    }
    if (!take(std::move(match))) {
      return false;
    }
  }
  return true;
}

std::size_t LineMatcher::find(std::string_view text, std::size_t from, bool is_plain) const {
  const std::string& literal = request_.pattern;
  if (!expression_) {
    const void* found =
        ::memmem(text.data() + from, text.size() - from, literal.data(), literal.size());
    return found == nullptr ? none : static_cast<const char*>(found) - text.data();
  }
  const auto match_before = [&](std::size_t end) {
    re2::StringPiece match;
    const bool found =
        expression_->Match({text.data(), text.size()}, from, end, RE2::UNANCHORED, &match, 1);
    return found ? static_cast<std::size_t>(match.data() - text.data()) : none;
  };
  if (!required_ || !is_plain) {
    return match_before(text.size());
  }
  for (std::size_t word = 0; (word = required_->find(text, from)) != none;) {
    const std::size_t end = std::min(text.find('\n', word), text.size());
    from = text.rfind('\n', word) + 1;
    if (const std::size_t at = match_before(end); at != none) {
      return at;
    }
    from = end;
  }
  return none;
}

}  // namespace envhost::guest
