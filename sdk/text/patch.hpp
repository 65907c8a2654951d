// Reads the two forms of patch that models write: unified diffs, and Codex's "*** Begin Patch".
//
// libgit2 reads only git's own diffs, and only if each hunk's counts are right. Models often get
// the counts wrong or leave them out, so here a count is believed only if the lines bear it out.
// Whatever could be a change and is not understood is an error, never skipped.
#pragma once

#include <charconv>
#include <envhost/error.hpp>
#include <optional>
#include <string>
#include <vector>

#include "text/lines.hpp"

namespace envhost::patch {

struct Line {
  char sign;  // ' ', '-' or '+'
  std::string_view text;
};

struct Hunk {
  std::vector<Line> lines;
  std::optional<std::size_t> start;       // how many lines of the old file come before it
  std::vector<std::string_view> anchors;  // lines to find first, in order
  std::string_view heading;               // beside line numbers, it only helps to choose a match
  bool is_at_end = false;
  std::optional<bool> ends_with_newline;  // set if it says how the new file ends
};

// Its views point into the patch's text.
struct File {
  std::string from;  // empty for a new file
  std::string to;    // empty for a deleted one
  std::vector<Hunk> hunks;
  std::optional<bool> is_executable;
  bool deletes_any_contents = false;  // a diff lists the lines that it deletes
  std::string unstripped;             // the name as given, if its first folder was dropped
};

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

// What the readers of both forms share.
class Reader {
 protected:
  explicit Reader(std::string_view text) : lines_{lines_of(without_utf8_mark(text))} {
    // A CR on every line belongs to the patch. One on some lines belongs to the patched file.
    if (!lines_.empty() && lines_.front().ends_with('\r')) {
      std::ranges::transform(lines_, lines_.begin(), without_cr);
    }
  }

  [[nodiscard]] bool has_more() const { return at_ < lines_.size(); }
  [[nodiscard]] std::string_view line(std::size_t ahead = 0) const {
    return at_ + ahead < lines_.size() ? lines_[at_ + ahead] : std::string_view{};
  }

  // If the line starts with `prefix`, moves past it and returns the rest.
  std::optional<std::string_view> take(std::string_view prefix) {
    if (!has_more() || !line().starts_with(prefix)) {
      return {};
    }
    return lines_[at_++].substr(prefix.size());
  }

  // Models and editors drop the space of an empty context line.
  static bool is_body(std::string_view text) {
    return text.empty() || text[0] == ' ' || text[0] == '-' || text[0] == '+';
  }

  void take_body_line(Hunk& hunk) {
    const std::string_view text = lines_[at_++];
    hunk.lines.push_back(text.empty() ? Line{' ', {}} : Line{text[0], text.substr(1)});
  }

  struct Range {
    std::size_t first = 0;
    std::size_t count = 1;
  };

  static std::optional<Range> range_after(char sign, std::string_view ranges) {
    ranges.remove_prefix(std::min(ranges.size(), ranges.find(sign)));
    Range range;
    if (ranges.empty()) {
      return {};
    }
    const auto [end, problem] = std::from_chars(ranges.begin() + 1, ranges.end(), range.first);
    if (end != ranges.end() && *end == ',') {
      std::from_chars(end + 1, ranges.end(), range.count);
    }
    return problem == std::errc{} ? std::optional{range} : std::nullopt;
  }

  // Reads a line that starts with @@, and returns the part of it that has line numbers. Models mix
  // the two forms, and put dots in place of numbers.
  std::string_view take_hunk_header(Hunk& hunk) {
    const std::string_view text = trimmed(lines_[at_++].substr(2));
    const std::size_t close = std::min(text.size(), text.find("@@"));
    std::string_view ranges = trimmed(text.substr(0, close));
    std::string_view words = trimmed(text.substr(std::min(text.size(), close + 2)));
    const bool has_ranges =
        ranges.starts_with('-') && (close < text.size() || range_after('-', ranges).has_value());
    if (!has_ranges && ranges.find_first_not_of('.') != std::string_view::npos) {
      words = words.empty() ? ranges : text;
      ranges = {};
    }
    if (const std::optional<Range> old = range_after('-', ranges)) {
      hunk.start = old->first - (old->count > 0 && old->first > 0 ? 1 : 0);
      hunk.heading = words;
    } else if (!words.empty()) {
      hunk.anchors.push_back(words);
    }
    return ranges;
  }

  // Wholly empty lines at a hunk's end only set it off from what follows.
  void drop_trailing_blanks(Hunk& hunk) const {
    for (std::size_t last = at_; !hunk.lines.empty() && lines_[--last].empty();) {
      hunk.lines.pop_back();
    }
  }

  [[nodiscard]] Error mistake(const std::string& problem) const {
    return {Code::invalid_argument, "line " + std::to_string(at_ + 1) + " of the patch, " +
                                        in_quotes(line()) + ", " + problem};
  }

  std::vector<std::string_view> lines_;
  std::size_t at_ = 0;
  std::vector<File> files_;
};

class CodexReader : Reader {
 public:
  static constexpr std::string_view opening = "*** Begin Patch";

  explicit CodexReader(std::string_view text) : Reader{text} {}

  std::vector<File> read() && {
    while (has_more() && trimmed(lines_[at_++]) != opening) {
    }
    while (trimmed(line()) != "*** End Patch") {
      read_section();
    }
    for (++at_; has_more(); ++at_) {
      if (line().starts_with("***") || line().starts_with('+') || line().starts_with('-')) {
        throw mistake("comes after *** End Patch; put all files in one patch");
      }
    }
    return std::move(files_);
  }

 private:
  void read_section() {
    if (!has_more()) {
      throw Error{Code::invalid_argument, "the patch lacks its last line, *** End Patch"};
    }
    if (const auto added = take_path("*** Add File:")) {
      Hunk& hunk = files_.emplace_back(File{.to = *added}).hunks.emplace_back();
      while (has_more() && (line().empty() || line().starts_with('+'))) {
        take_body_line(hunk);
        hunk.lines.back().sign = '+';
      }
      drop_trailing_blanks(hunk);
    } else if (const auto deleted = take_path("*** Delete File:")) {
      files_.push_back({.from = *deleted, .deletes_any_contents = true});
    } else if (const auto updated = take_path("*** Update File:")) {
      read_hunks(files_.emplace_back(File{*updated, take_path("*** Move to:").value_or(*updated)}));
    } else if (trimmed(line()).empty()) {
      ++at_;
    } else {
      throw mistake(
          "must start with a space, -, + or @@ in an *** Update File: section, with + in an *** "
          "Add File: section, or be such a heading or *** Delete File:");
    }
  }

  std::optional<std::string> take_path(std::string_view heading) {
    if (trimmed(line()) == heading) {
      throw mistake("names no file");
    }
    const auto path = take(heading);
    return path ? std::optional{std::string{trimmed(*path)}} : std::nullopt;
  }

  void read_hunks(File& file) {
    while (has_more() && (line().starts_with("@@") || is_body(line()))) {
      Hunk hunk;
      while (line().starts_with("@@")) {
        take_hunk_header(hunk);
      }
      while (has_more() && is_body(line())) {
        take_body_line(hunk);
      }
      drop_trailing_blanks(hunk);
      hunk.is_at_end = take("*** End of File").has_value();
      if (!hunk.lines.empty()) {
        file.hunks.push_back(std::move(hunk));
      }
    }
    if (file.hunks.empty() && file.from == file.to) {
      throw mistake("should be the first line of a change to " + in_quotes(file.from));
    }
  }
};

class UnifiedReader : Reader {
 public:
  explicit UnifiedReader(std::string_view text) : Reader{text} {}

  std::vector<File> read() && {
    while (has_more()) {
      if (const auto names = take("diff --git ")) {
        read_git_header(*names);
      } else if (is_file_header()) {
        read_names(files_.emplace_back());
      } else if (line().starts_with("@@")) {
        if (files_.empty()) {
          throw mistake("needs the lines --- OLD and +++ NEW before it, which name the file");
        }
        files_.back().hunks.push_back(read_hunk());
      } else if (line().starts_with("Binary files ") || line() == "GIT binary patch") {
        throw mistake("is about a binary file; use git apply in a command");
      } else if (line().starts_with("*** ") && line().find(" File:") != std::string_view::npos) {
        throw mistake("belongs in a patch whose first line is *** Begin Patch");
      } else if (!files_.empty() && line() != "-- " &&
                 (line().starts_with('+') || line().starts_with('-'))) {
        throw mistake("lies outside a hunk; each line of a hunk starts with a space, - or +");
      } else {
        ++at_;
      }
    }
    return std::move(files_);
  }

 private:
  [[nodiscard]] bool is_file_header() const {
    return line().starts_with("--- ") && line(1).starts_with("+++ ") && line(2).starts_with("@@");
  }

  // Undoes git's quoting, and leaves off the time that diff puts after a tab.
  static std::string name_in(std::string_view text) {
    if (!text.starts_with('"')) {
      return std::string{trimmed(text.substr(0, text.find('\t')))};
    }
    std::string name;
    for (std::size_t at = 1; at < text.size() && text[at] != '"'; ++at) {
      if (text[at] != '\\' || ++at == text.size()) {
        name += text[at - (at == text.size() ? 1 : 0)];
      } else if (unsigned byte = 0; text[at] >= '0' && text[at] <= '3') {
        const std::string_view digits = text.substr(at, 3);
        at += std::from_chars(digits.begin(), digits.end(), byte, 8).ptr - digits.begin() - 1;
        name += static_cast<char>(byte);
      } else {
        const std::size_t known = std::string_view{"abtnvfr"}.find(text[at]);
        name += known != std::string_view::npos ? static_cast<char>('\a' + known) : text[at];
      }
    }
    return name;
  }

  // Two names of one file may differ in their first folder, as a/x and b/x do.
  static std::string common_name(const std::string& from, const std::string& to) {
    const auto rest = [](const std::string& name) { return name.substr(name.find('/') + 1); };
    const bool has_prefixes = from != to && from.find('/') != std::string::npos &&
                              to.find('/') != std::string::npos && rest(from) == rest(to);
    return has_prefixes || (from.starts_with("a/") && to.starts_with("b/")) ? rest(to) : to;
  }

  void read_names(File& file) {
    const std::string from = name_in(line().substr(4));
    const std::string to = name_in(line(1).substr(4));
    if (from.empty() || to.empty() || (from == "/dev/null" && to == from)) {
      throw mistake("and the line after it name no file");
    }
    if (from == "/dev/null") {
      file.to = to.substr(to.starts_with("b/") ? 2 : 0);
    } else if (to == "/dev/null") {
      file.from = from.substr(from.starts_with("a/") ? 2 : 0);
    } else if (from.starts_with("a/") && to.starts_with("b/")) {
      file.from = from.substr(2);
      file.to = to.substr(2);
    } else {
      file.from = file.to = common_name(from, to);
      file.unstripped = file.to != to ? to : "";
    }
    if (is_dated_1970(line()) && line(2).starts_with("@@ -0,0 ")) {
      file.from.clear();
    } else if (is_dated_1970(line(1)) && line(2).ends_with(" +0,0 @@")) {
      file.to.clear();
    }
    if (file.from.empty() && file.to.empty()) {
      throw mistake("and the line after it name no file");
    }
    at_ += 2;
  }

  // That is how diff -N marks a file which is missing, in the local time zone.
  static bool is_dated_1970(std::string_view header) {
    const std::string_view time = header.substr(std::min(header.size(), header.find('\t')));
    return time.starts_with("\t1970-01-01 ") || time.starts_with("\t1969-12-31 ");
  }

  void read_git_header(std::string_view names) {
    // Unless the file is renamed, which later lines say, both names are equally long.
    const std::size_t half = names.size() / 2;
    const std::string name = common_name(name_in(names.substr(0, half)),
                                         name_in(names.substr(std::min(names.size(), half + 1))));
    File& file = files_.emplace_back(File{name, name});
    bool is_renamed = false;
    for (;;) {
      if (line().ends_with(" 120000") || line().ends_with(" 160000") ||
          line().starts_with("copy from ")) {
        throw mistake("is about a link, a submodule or a copy; use git apply in a command");
      }
      if (const auto new_mode = take("new mode ")) {
        file.is_executable = *new_mode == "100755";
      } else if (const auto first_mode = take("new file mode ")) {
        file.is_executable = *first_mode == "100755";
        file.from.clear();
      } else if (take("deleted file mode ")) {
        file.to.clear();
      } else if (const auto from = take("rename from ")) {
        file.from = name_in(*from);
      } else if (const auto to = take("rename to ")) {
        file.to = name_in(*to);
        is_renamed = true;
      } else if (!take("index ") && !take("old mode ") && !take("similarity index ") &&
                 !take("dissimilarity index ")) {
        break;
      }
    }
    if (File named; is_file_header()) {
      read_names(named);
      // A model may leave out the lines that announce a new, deleted or renamed file.
      if (!is_renamed && !file.from.empty() && !file.to.empty()) {
        file.from = named.from;
        file.to = named.to;
      }
    }
    if (file.from.empty() && file.to.empty()) {
      throw mistake("follows a header that names no file");
    }
  }

  Hunk read_hunk() {
    Hunk hunk;
    const std::string_view ranges = take_hunk_header(hunk);
    const std::optional<Range> old_lines = range_after('-', ranges);
    const std::optional<Range> new_lines = range_after('+', ranges);
    std::size_t old_count = 0;
    std::size_t new_count = 0;
    const auto is_counted_out = [&] {
      return old_lines && new_lines && old_count == old_lines->count &&
             new_count == new_lines->count;
    };
    while (has_more() && !is_file_header() && !(is_counted_out() && is_trailer())) {
      if (line().starts_with('\\') && !hunk.lines.empty()) {
        hunk.is_at_end = true;
        hunk.ends_with_newline = hunk.lines.back().sign == '-';
        ++at_;
      } else if (is_body(line())) {
        take_body_line(hunk);
        old_count += hunk.lines.back().sign != '+' ? 1 : 0;
        new_count += hunk.lines.back().sign != '-' ? 1 : 0;
      } else {
        break;
      }
    }
    if (!is_counted_out()) {
      if (has_more() && !may_follow_hunk()) {
        throw mistake("lies inside a hunk, so it must start with a space, - or +");
      }
      drop_trailing_blanks(hunk);
    }
    if (hunk.lines.empty()) {
      throw mistake("should be the first line of a hunk, and start with a space, - or +");
    }
    return hunk;
  }

  [[nodiscard]] bool may_follow_hunk() const {
    constexpr std::array openings{"@@", "--- ", "diff ", "Index: ", "Only in ", "```", "*** "};
    return std::ranges::any_of(openings, [&](const char* one) { return line().starts_with(one); });
  }

  // Whether only blank lines, or the signature of git format-patch, are left of this hunk.
  [[nodiscard]] bool is_trailer() const {
    std::size_t ahead = 0;
    while (at_ + ahead < lines_.size() && line(ahead).empty()) {
      ++ahead;
    }
    const std::string_view next = line(ahead);
    return next.empty() || (!is_body(next) && next[0] != '\\') ||
           (next == "-- " && !is_body(line(ahead + 1)));
  }
};

inline constexpr std::size_t most_files = 1000;

// Throws invalid_argument, naming the line.
inline std::vector<File> parse(std::string_view text) {
  bool is_codex = false;
  for (std::string_view rest = without_utf8_mark(text); !rest.empty() && !is_codex;) {
    const std::string_view line = take_line(rest);
    if (line.starts_with("@@")) {
      break;
    }
    is_codex = trimmed(line) == CodexReader::opening;
  }
  std::vector<File> files = is_codex ? CodexReader{text}.read() : UnifiedReader{text}.read();
  if (files.empty()) {
    throw Error{Code::invalid_argument,
                "the patch names no file; give a unified diff with ---, +++ and @@ lines, or a "
                "patch from *** Begin Patch to *** End Patch"};
  }
  if (files.size() > most_files) {
    throw Error{Code::too_large, "the patch has over 1000 files; use git apply in a command"};
  }
  return files;
}

// The same, for a layer that leaves it to the backend to refuse a malformed patch.
inline std::vector<File> parse_if_valid(std::string_view text) {
  try {
    return parse(text);
  } catch (const Error&) {
    return {};
  }
}

// Each path that the patch would touch, once.
inline std::vector<std::string> paths_in(const std::vector<File>& files) {
  std::vector<std::string> paths;
  for (const File& file : files) {
    for (const std::string& path : {file.from, file.to}) {
      if (!path.empty() && std::ranges::find(paths, path) == paths.end()) {
        paths.push_back(path);
      }
    }
  }
  return paths;
}

}  // namespace envhost::patch
