// Finding files by name and by content.
#pragma once

#include <envhost/operations/folders.hpp>

namespace envhost {

struct SearchScope : ListPage {
  std::string path = ".";
  bool include_ignored = false;

  void fields(auto& field) {
    field.optional("path", path, "Where to look.");
    field.optional("includeIgnored", include_ignored, "Also what git ignores.");
    ListPage::fields(field);
  }
};

struct FindFiles : SearchScope {
  static constexpr About about{
      .name = "find_files",
      .summary =
          "Find files by a glob such as *.py or src/**/*.{c,h}. One with no slash matches names at "
          "any depth. Skips .git and what git ignores.",
      .effect = Effect::none,
      .takes_user = true,
      .touches_files = true};

  std::string pattern;

  void fields(auto& field) {
    field.required("pattern", pattern,
                   "A glob with *, **, ?, [a-z] and {a,b}; a leading ! inverts it.");
    SearchScope::fields(field);
  }

  struct Result {
    std::vector<std::string> paths;
    bool has_more = false;

    void fields(auto& field) {
      field.required("paths", paths);
      field.required("hasMore", has_more);
    }
  };
};

struct SearchMatch {
  static constexpr std::size_t longest_text = 400;

  // Whether that is only a part of its line. Up to three bytes of a character go at each cut.
  static bool is_excerpt(std::string_view text) {
    return (text.starts_with("...") && text.size() >= longest_text / 4) ||
           (text.ends_with("...") && text.size() >= longest_text);
  }

  std::string path;
  std::int64_t line = 0;
  std::string text;
  std::optional<std::vector<std::string>> before{};
  std::optional<std::vector<std::string>> after{};

  void fields(auto& field) {
    field.required("path", path);
    field.required("line", line, "From 1, so read_file's lineOffset for it is one less.");
    field.required("text", text, "The line; of a very long one, the part around the match.");
    field.optional("before", before, "With context, the lines above it.");
    field.optional("after", after, "With context, the lines below it.");
  }
};

struct SearchFiles : SearchScope {
  static constexpr About about{
      .name = "search_files",
      .summary =
          "Search the contents of files, like grep -rn, and return the matching lines. The pattern "
          "is literal text unless regex is set. Skips binary files, .git and what git ignores.",
      .effect = Effect::none,
      .takes_user = true,
      .touches_files = true};

  std::string pattern;
  std::optional<std::string> glob;
  bool regex = false;
  bool ignore_case = false;
  std::int64_t context = 0;
  std::optional<std::string> charset{};

  void fields(auto& field) {
    field.required("pattern", pattern, "What to find within a line.");
    field.optional("glob", glob, "Only files that match, as in find_files.");
    field.optional("regex", regex, "The pattern is a regular expression, in RE2 syntax.");
    field.optional("ignoreCase", ignore_case, "Upper and lower case match each other.");
    field.optional("context", context, "Lines to show above and below each match.", {.max = 100});
    field.optional("charset", charset, about_charset);
    SearchScope::fields(field);
  }

  struct Result {
    std::vector<SearchMatch> matches;
    bool has_more = false;
    std::optional<std::string> note{};

    void fields(auto& field) {
      field.required("matches", matches);
      field.required("hasMore", has_more);
      field.optional("note", note, "Why matches may be missing, and how to find them.");
    }
  };
};

}  // namespace envhost
