#include "operation_rules.hpp"

#include <fnmatch.h>

#include <numeric>

namespace envhost::policy {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replacing = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replacing, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

std::string advice(const std::string& rule, const std::vector<std::string>& names) {
  const auto distance = [&](const std::string& name) {
    return name.starts_with(rule) ? 3 : edit_distance(rule, name);
  };
  if (const auto nearest = std::ranges::min_element(names, {}, distance);
      nearest != names.end() && distance(*nearest) <= 3) {
    return "did you mean " + in_quotes(*nearest) + '?';
  }
  std::string text = "there are";
  for (const std::string& name : names) {
    text.append(&name == names.data() ? " " : ", ").append(name);
  }
  return text;
}

}  // namespace

DeniedOperations denied_operations(const std::vector<std::string>& rules,
                                   const std::vector<Description>& offered) {
  std::vector<std::string> names;
  for (const Description& operation : offered) {
    if (operation.audience != Audience::internal) {
      names.push_back(operation.name);
    }
  }
  DeniedOperations denied;
  for (const std::string& rule : rules) {
    bool is_used = false;
    for (const std::string& name : names) {
      if (::fnmatch(rule.c_str(), name.c_str(), 0) == 0) {
        denied.try_emplace(name, rule);
        is_used = true;
      }
    }
    if (!is_used) {
      throw Error{Code::invalid_argument,
                  "deny_operations: no layer after \"policy\" in the pipeline has an operation " +
                      in_quotes(rule) + "; " + advice(rule, names)};
    }
  }
  return denied;
}

}  // namespace envhost::policy
