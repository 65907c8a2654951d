#include "paths/glob.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <envhost/error.hpp>
#include <envhost/utf8.hpp>
#include <optional>
#include <set>
#include <tuple>

namespace envhost::paths {
namespace {

constexpr auto none = std::string_view::npos;
constexpr std::size_t longest_pattern = 4096;
constexpr std::size_t most_alternatives = 1024;

// fnmatch knows only bytes in a static program, so each wide character gets a byte of its own, in
// their order, which keeps ? and ranges right.
void narrow_characters(std::string& pattern, std::string& name) {
  const auto for_each_wide = [](std::string& text, const auto& visit) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (static_cast<unsigned char>(text[at]) >= 0x80) {
        const std::size_t size = utf8::first_sequence(std::string_view{text}.substr(at)).valid;
        at += visit(text, at, std::max<std::size_t>(size, 1)) - 1;
      }
    }
  };
  std::set<std::string> wide;
  for (std::string* text : {&pattern, &name}) {
    for_each_wide(*text, [&](const std::string& whole, std::size_t at, std::size_t size) {
      wide.insert(whole.substr(at, size));
      return size;
    });
  }
  for (std::string* text : {&pattern, &name}) {
    for_each_wide(*text, [&](std::string& whole, std::size_t at, std::size_t size) {
      const auto rank = std::distance(wide.begin(), wide.find(whole.substr(at, size)));
      whole.replace(at, size, 1, static_cast<char>(0x80 + std::min<std::ptrdiff_t>(rank, 0x7F)));
      return std::size_t{1};
    });
  }
}

bool name_matches(const std::string& pattern, std::string_view name) {
  // Most patterns are a plain name or *.ending.
  const std::size_t special = pattern.find_last_of("*?[\\");
  if (special == none) {
    return name == pattern;
  }
  if (special == 0 && pattern[0] == '*') {
    return name.ends_with(std::string_view{pattern}.substr(1));
  }
  std::string narrow_pattern = pattern;
  std::string narrow_name{name};
  narrow_characters(narrow_pattern, narrow_name);
  return ::fnmatch(narrow_pattern.c_str(), narrow_name.c_str(), 0) == 0;
}

std::string_view take_name(std::string_view& path) {
  const std::string_view name = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(path.size(), name.size() + 1));
  return name;
}

// The places of the first outermost {, its commas and its }. Empty if there is none.
std::vector<std::size_t> first_choice(std::string_view pattern) {
  std::vector<std::size_t> marks;
  int depth = 0;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == '\\') {
      ++at;
    } else if ((c == '{' && ++depth == 1) || (c == ',' && depth == 1)) {
      marks.push_back(at);
    } else if (c == '}' && depth > 0 && --depth == 0) {
      marks.push_back(at);
      return marks;
    }
  }
  return {};
}

}  // namespace

Glob::Glob(std::string_view pattern) {
  while (pattern.ends_with('/')) {
    pattern.remove_suffix(1);
  }
  anchored_ = pattern.find('/') != none;
  while (!pattern.empty()) {
    if (const std::string_view part = take_name(pattern); !part.empty() && part != ".") {
      parts_.emplace_back(part);
    }
  }
  if (anchored_ && !parts_.empty() && parts_.back() == "**") {
    parts_.emplace_back("*");  // a/** is what is inside a, not a itself
  }
}

bool Glob::matches(std::string_view path) const {
  if (!anchored_) {
    return !parts_.empty() && name_matches(parts_[0], path.substr(path.rfind('/') + 1));
  }
  // After a mismatch only the latest ** needs to take one more folder, so this is never
  // exponential.
  std::optional<std::pair<std::size_t, std::string_view>> retry;
  for (std::size_t part = 0; part < parts_.size() || !path.empty();) {
    if (part < parts_.size() && parts_[part] == "**") {
      retry = {++part, path};
    } else if (part < parts_.size() && !path.empty() &&
               name_matches(parts_[part], take_name(path))) {
      ++part;
    } else if (retry && !retry->second.empty()) {
      take_name(retry->second);
      std::tie(part, path) = *retry;
    } else {
      return false;
    }
  }
  return true;
}

GlobSet::GlobSet(std::string_view pattern) {
  if (pattern.empty() || pattern.size() > longest_pattern) {
    throw Error{Code::invalid_argument, "a glob must have 1 to 4096 bytes, like *.py"};
  }
  negated_ = pattern.starts_with('!');
  pattern.remove_prefix(negated_ ? 1 : 0);
  add(pattern.ends_with('/') ? std::string{pattern} + "**" : std::string{pattern});
}

void GlobSet::add(const std::string& pattern) {
  const std::vector<std::size_t> marks = first_choice(pattern);
  for (std::size_t mark = 1; mark < marks.size(); ++mark) {
    const std::size_t start = marks[mark - 1] + 1;
    add(pattern.substr(0, marks.front()) + pattern.substr(start, marks[mark] - start) +
        pattern.substr(marks.back() + 1));
  }
  if (marks.empty()) {
    if (globs_.size() == most_alternatives) {
      throw Error{Code::too_large, "the braces of the glob give over 1024 alternatives"};
    }
    globs_.emplace_back(pattern);
  }
}

bool GlobSet::matches(std::string_view path) const {
  return negated_ !=
         std::ranges::any_of(globs_, [&](const Glob& glob) { return glob.matches(path); });
}

}  // namespace envhost::paths
