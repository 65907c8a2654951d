#include "paths/denied_paths.hpp"

#include <algorithm>

#include "paths/real_path.hpp"

namespace envhost::paths {

DeniedPaths::DeniedPaths(const std::vector<std::string>& lines, const std::string& workspace,
                         const Respell& respell)
    : top_{workspace.ends_with('/') ? workspace : workspace + '/'} {
  for (const std::string& text : lines) {
    const std::optional<IgnoreLine> line = IgnoreLine::parse(text);
    if (!line) {
      continue;
    }
    Rule& rule = rules_.emplace_back(Rule{text, *line, {Glob{line->pattern}}, {}});
    const std::string& pattern = line->pattern;
    if (!pattern.starts_with('/')) {
      continue;
    }
    add_absolute(rule, pattern);
    if (const std::size_t slash = pattern.rfind('/', pattern.find_last_not_of('/'));
        respell && slash > 0) {
      const std::string other = respell(pattern.substr(0, slash)) + pattern.substr(slash);
      if (other != pattern) {
        add_absolute(rule, other);
      }
    }
  }
}

// The workspace's own path is no glob, whatever characters it has.
void DeniedPaths::add_absolute(Rule& rule, std::string_view pattern) const {
  if (pattern.starts_with(top_)) {
    rule.from_top.emplace_back(pattern.substr(top_.size() - 1));
  } else {
    rule.from_root.emplace_back(pattern);
  }
}

const std::string* DeniedPaths::deciding_rule(std::string_view path, bool is_folder,
                                              bool is_inside) const {
  const auto any_matches = [](const std::vector<Glob>& globs, std::string_view relative) {
    return std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(relative); });
  };
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    if ((is_folder || !rule->line.folders_only) &&
        ((is_inside && any_matches(rule->from_top, path.substr(top_.size()))) ||
         any_matches(rule->from_root, path.substr(1)))) {
      return rule->line.negated ? nullptr : &rule->text;
    }
  }
  return nullptr;
}

const std::string* DeniedPaths::rule_for(std::string_view path, bool is_folder) const {
  if (lies_in(top_, path)) {
    return nullptr;
  }
  const bool is_inside = path.starts_with(top_);
  for (std::size_t end = path.find('/', is_inside ? top_.size() : 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (const std::string* rule = deciding_rule(path.substr(0, end), true, is_inside)) {
      return rule;
    }
  }
  return deciding_rule(path, is_folder, is_inside);
}

bool DeniedPaths::hides_entry(std::string_view path, bool is_folder) const {
  return (path.starts_with(top_) ? deciding_rule(path, is_folder, true)
                                 : rule_for(path, is_folder)) != nullptr;
}

void DeniedPaths::check(std::string_view path, bool is_folder, std::string_view shown) const {
  if (const std::string* rule = rule_for(path, is_folder)) {
    throw denial(in_quotes(shown) + " is", *rule);
  }
}

Error denial(const std::string& subject, const std::string& rule) {
  return {Code::permission_denied,
          subject + " denied by the rule " + in_quotes(rule) + " of [policy] deny_paths"};
}

}  // namespace envhost::paths
