#include "path_rules.hpp"

#include <set>

#include "paths/ignore_line.hpp"
#include "paths/real_path.hpp"

namespace envhost::policy {
namespace {

constexpr const char* context_key = "deniedPaths";
constexpr std::size_t most_lines = 1000;
constexpr std::size_t longest_line = 4096;

paths::IgnoreLine checked(const std::string& text, const std::set<std::string>& tops) {
  const auto mistake = [&](const char* problem) {
    return Error{Code::invalid_argument, "deny_paths: " + in_quotes(text) + ' ' + problem};
  };
  if (text.size() > longest_line ||
      text.find_first_of(std::string{'\n', '\0'}) != std::string::npos) {
    throw mistake("must be one line of at most 4096 bytes");
  }
  const std::optional<paths::IgnoreLine> line = paths::IgnoreLine::parse(text);
  if (!line) {
    throw mistake("is blank or a comment; write \\# for a name that starts with #");
  }
  const std::string& pattern = line->pattern;
  if (pattern == "~" || pattern.starts_with("~/")) {
    throw mistake("starts with ~, which differs between environments; write the absolute path");
  }
  if (('/' + pattern + '/').find("/../") != std::string::npos) {
    throw mistake("has \"..\" in it; write the absolute path");
  }
  if (pattern.find_first_not_of("./") == std::string::npos ||
      (tops.contains(pattern) || tops.contains(pattern + '/'))) {
    throw mistake("names no path inside the workspace; \"*\" denies all of them");
  }
  return *line;
}

// With the links resolved in the folders before its first glob, if it is absolute.
std::string with_real_folder(const std::string& pattern) {
  const std::size_t end =
      pattern.rfind('/', std::min(pattern.find_first_of("*?[{\\"), pattern.size() - 2));
  return pattern.starts_with('/') && end > 0
             ? real_path(pattern.substr(0, end)).native() + pattern.substr(end)
             : pattern;
}

}  // namespace

PathRules::PathRules(const std::vector<std::string>& lines, const std::string& host_workspace) {
  if (lines.size() > most_lines) {
    throw Error{Code::too_large, "deny_paths can have at most 1000 lines; use globs"};
  }
  const std::set<std::string> tops{std::filesystem::path{host_workspace} / "",
                                   real_path(host_workspace) / ""};
  for (const std::string& text : lines) {
    const paths::IgnoreLine line = checked(text, tops);
    // The guest may know the workspace by another name.
    for (const std::string& spelling : std::set{line.pattern, with_real_folder(line.pattern)}) {
      for (const std::string& top : tops) {
        if (!top.empty() && spelling.starts_with(top)) {
          lines_.emplace_back((line.negated ? "!./" : "./") + spelling.substr(top.size()));
        }
      }
    }
    lines_.emplace_back(text);
  }
  member_ = in_quotes(context_key) + ':' + to_text(lines_);
}

void PathRules::add_to(Call& call) const {
  // The usual context is spliced as text, which is far cheaper than parsing and printing it.
  const std::string_view text = call.context.text();
  if (text.starts_with("{\"") && text.find(context_key) == std::string_view::npos) {
    call.context = Document::owning(('{' + member_ + ',').append(text.substr(1)));
    return;
  }
  // An outer layer's lines come last, so that no ! of ours undoes them.
  json::array all = lines_;
  for (const std::string& line :
       call.known_context().denied_paths.value_or(std::vector<std::string>{})) {
    all.emplace_back(line);
  }
  call.context.edit()[context_key] = std::move(all);
}

}  // namespace envhost::policy
