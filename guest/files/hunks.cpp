#include "guest/files/hunks.hpp"

#include "guest/files/text_edit.hpp"

namespace envhost::guest {
namespace {

using patch::Hunk;
using Lines = std::vector<std::string_view>;

Lines old_lines_of(const Hunk& hunk) {
  Lines lines;
  for (const patch::Line& line : hunk.lines) {
    if (line.sign != '+') {
      lines.push_back(without_cr(without_utf8_mark(line.text)));
    }
  }
  return lines;
}

// Whether the line starts with the anchor, and not merely with a longer name.
bool starts_with_words(std::string_view line, std::string_view anchor) {
  const auto is_in_name = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  line = patch::trimmed(line);
  return line.starts_with(anchor) && (line.size() == anchor.size() || !is_in_name(anchor.back()) ||
                                      !is_in_name(line[anchor.size()]));
}

// Decides where each hunk goes. A hunk with a line number goes there, or else to the match that is
// by far the nearest. One with an anchor goes to the first match after that, as in Codex. One with
// neither must have a single match that leaves room for the hunks after it, since a guess could
// change the wrong lines unnoticed.
class Locator {
 public:
  Locator(std::string_view text, const Lines& lines, const patch::File& file, LineNumbers numbers,
          const Call& call)
      : text_{text}, lines_{lines}, file_{file}, numbers_{numbers}, call_{call} {}

  // Returns the index of each hunk's first line.
  [[nodiscard]] std::vector<std::size_t> places() const {
    std::vector<std::size_t> found;
    std::size_t from = 0;
    std::ptrdiff_t drift = 0;  // how far the last hunk lay from where it said
    for (std::size_t number = 0; number < file_.hunks.size(); ++number) {
      const Hunk& hunk = file_.hunks[number];
      const std::size_t at = place_of(number, after_anchors(number, from), drift);
      drift = hunk.start ? static_cast<std::ptrdiff_t>(at - *hunk.start) : drift;
      from = at + old_lines_of(hunk).size();
      found.push_back(at);
    }
    return found;
  }

 private:
  [[nodiscard]] Error failure(Code code, std::size_t number, const std::string& problem) const {
    return {code, "nothing was changed, since hunk " + std::to_string(number + 1) + " of " +
                      in_quotes(file_.from) + ' ' + problem};
  }

  [[nodiscard]] bool matches_at(const Lines& wanted, std::size_t at, bool is_exact) const {
    const auto stripped = [](std::string_view line) {
      return line.substr(0, line.find_last_not_of(" \t\r") + 1);
    };
    return at <= lines_.size() && wanted.size() <= lines_.size() - at &&
           std::ranges::equal(wanted, std::span{lines_}.subspan(at, wanted.size()),
                              [&](std::string_view one, std::string_view other) {
                                return is_exact ? one == without_cr(other)
                                                : stripped(one) == stripped(other);
                              });
  }

  // Spaces at the ends of lines count only if some place has them right.
  [[nodiscard]] std::vector<std::size_t> matches_of(const Hunk& hunk, std::size_t from) const {
    call_.throw_if_cancelled();
    const Lines wanted = old_lines_of(hunk);
    if (hunk.is_at_end || wanted.empty()) {
      from = std::max(from, lines_.size() - std::min(lines_.size(), wanted.size()));
    }
    std::vector<std::size_t> found;
    for (const bool is_exact : {true, false}) {
      for (std::size_t at = from; at <= lines_.size(); ++at) {
        found.insert(found.end(), matches_at(wanted, at, is_exact) ? 1 : 0, at);
      }
      if (!found.empty()) {
        break;
      }
    }
    return found;
  }

  // Returns the first line on which the hunk may start. That is its anchor's own, which models
  // often repeat as context.
  [[nodiscard]] std::size_t after_anchors(std::size_t number, std::size_t from) const {
    std::size_t next = from;  // where the search for an anchor starts
    for (const std::string_view anchor : file_.hunks[number].anchors) {
      const std::span rest = std::span{lines_}.subspan(next);
      auto found = std::ranges::find(rest, anchor, patch::trimmed);
      if (found == rest.end()) {
        // Several hunks in one function may all name it.
        if (number > 0 && std::ranges::count(file_.hunks[number - 1].anchors, anchor) > 0) {
          continue;
        }
        found = std::ranges::find_if(
            rest, [&](std::string_view line) { return starts_with_words(line, anchor); });
      }
      if (found == rest.end()) {
        throw failure(Code::no_match, number,
                      "names the line " + in_quotes(anchor) + " after @@, which is not there" +
                          nearest_line_hint(text_, anchor));
      }
      from = next + static_cast<std::size_t>(found - rest.begin());
      next = from + 1;
    }
    return from;
  }

  // The line before which the hunk must end, if those after it are all to find a place.
  [[nodiscard]] std::size_t limit_of(std::size_t number, std::size_t from) const {
    std::size_t limit = lines_.size();
    for (std::size_t later = file_.hunks.size(); --later > number;) {
      const std::size_t size = old_lines_of(file_.hunks[later]).size();
      std::vector<std::size_t> found = matches_of(file_.hunks[later], from);
      std::erase_if(found, [&](std::size_t at) { return at + size > limit; });
      limit = found.empty() ? limit : found.back();
    }
    return limit;
  }

  [[nodiscard]] std::size_t place_of(std::size_t number, std::size_t from,
                                     std::ptrdiff_t drift) const {
    const Hunk& hunk = file_.hunks[number];
    const Lines wanted = old_lines_of(hunk);
    const std::size_t stated = hunk.start.value_or(0) + static_cast<std::size_t>(drift);
    const bool is_numbered = hunk.start && numbers_ == LineNumbers::trusted;
    if (is_numbered && matches_at(wanted, stated, /*is_exact=*/false) &&
        (!hunk.is_at_end || stated + wanted.size() == lines_.size())) {
      return stated >= from ? stated : throw out_of_order(number, stated);
    }
    if (wanted.empty() && !hunk.is_at_end && !lines_.empty() &&
        (hunk.start || !hunk.anchors.empty())) {
      throw failure(Code::no_match, number,
                    "does not show where its lines go; add the lines beside them as context");
    }
    std::vector<std::size_t> found = matches_of(hunk, from);
    if (found.empty()) {
      throw no_match(number, wanted);
    }
    drop_matches_above(hunk.heading, found);
    if (found.size() == 1) {
      return found[0];
    }
    const auto distance = [&](std::size_t at) {
      return std::max(at, stated) - std::min(at, stated);
    };
    if (is_numbered) {
      std::ranges::sort(found, {}, distance);
    }
    if (is_numbered ? distance(found[1]) < 3 * distance(found[0])
                    : hunk.anchors.empty() && found[1] + wanted.size() <= limit_of(number, from)) {
      throw failure(Code::ambiguous_match, number,
                    "fits at line " + std::to_string(found[0] + 1) + " and at line " +
                        std::to_string(found[1] + 1) + "; add more lines of context");
    }
    return found[0];
  }

  // Does nothing if no match would be left.
  void drop_matches_above(std::string_view heading, std::vector<std::size_t>& found) const {
    const auto is_heading = [&](std::string_view line) {
      return heading.empty() || starts_with_words(line, heading);
    };
    const auto first =
        static_cast<std::size_t>(std::ranges::find_if(lines_, is_heading) - lines_.begin());
    if (found.back() >= first) {
      std::erase_if(found, [&](std::size_t at) { return at < first; });
    }
  }

  [[nodiscard]] Error out_of_order(std::size_t number, std::size_t at) const {
    return failure(Code::no_match, number,
                   "fits at line " + std::to_string(at + 1) +
                       ", before its @@ line or the end of the hunk above it; hunks must be in "
                       "order and must not overlap");
  }

  [[nodiscard]] Error no_match(std::size_t number, const Lines& wanted) const {
    if (const auto found = matches_of(file_.hunks[number], 0); !found.empty()) {
      return out_of_order(number, found[0]);
    }
    std::string search;
    for (const std::string_view line : wanted) {
      search.append(line).append(1, '\n');
    }
    std::string plain;
    for (const std::string_view line : lines_) {
      plain.append(without_cr(line)).append(1, '\n');
    }
    return failure(
        Code::no_match, number,
        (file_.hunks[number].is_at_end ? "is not at the file's end" : "is not in the file") +
            nearest_line_hint(plain, search) + ". Read the file again and copy its lines exactly");
  }

  std::string_view text_;
  const Lines& lines_;
  const patch::File& file_;
  LineNumbers numbers_;
  const Call& call_;
};

}  // namespace

std::string apply_hunks(std::string_view text, const patch::File& file, LineNumbers numbers,
                        const Call& call) {
  std::string patched{text.starts_with(utf8_mark) ? utf8_mark : ""};
  text = without_utf8_mark(text);
  const char line_end = line_end_of(text);
  const Lines lines = lines_of(text, line_end);
  const std::vector<std::size_t> places = Locator{text, lines, file, numbers, call}.places();
  // A diff of the file's own bytes has its CRs, and may be meant to change them.
  const bool is_exact = std::ranges::any_of(file.hunks, [](const Hunk& hunk) {
    return std::ranges::any_of(hunk.lines,
                               [](const auto& line) { return line.text.ends_with('\r'); });
  });
  bool ends_with_newline = text.empty() || text.ends_with(line_end);
  const std::size_t ended_lines = lines.size() - (ends_with_newline ? 0 : 1);
  std::size_t break_size = 0;  // of the line written last
  const auto write = [&](std::string_view line, bool needs_cr) {
    patched.append(patched == utf8_mark ? without_utf8_mark(line) : line);
    patched.append(needs_cr ? "\r" : "").append(1, line_end);
    break_size = needs_cr ? 2 : 1;
  };
  const auto has_cr_near = [&](std::size_t at) {
    return ended_lines > 0 && lines[std::min(at, ended_lines - 1)].ends_with('\r');
  };
  std::size_t next = 0;
  const auto copy_until = [&](std::size_t end) {
    for (; next < end; ++next) {
      write(lines[next], next >= ended_lines && has_cr_near(next));
      break_size += next < ended_lines && lines[next].ends_with('\r') ? 1 : 0;
    }
  };
  for (std::size_t number = 0; number < places.size(); ++number) {
    copy_until(places[number]);
    for (const patch::Line& line : file.hunks[number].lines) {
      if (line.sign == '+') {
        write(line.text, !is_exact && has_cr_near(next > 0 ? next - 1 : 0));
        break_size += line.text.ends_with('\r') && !file.hunks[number].ends_with_newline ? 1 : 0;
      } else if (line.sign == '-') {
        ++next;
      } else {
        copy_until(next + 1);
      }
    }
    ends_with_newline = file.hunks[number].ends_with_newline.value_or(ends_with_newline);
  }
  copy_until(lines.size());
  patched.resize(patched.size() - (ends_with_newline ? 0 : break_size));
  return patched;
}

}  // namespace envhost::guest
