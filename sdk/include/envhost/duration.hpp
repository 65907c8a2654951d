// A time in settings: a number of seconds, or text like "90s", "30m", "2h" or "7d".
#pragma once

#include <charconv>
#include <cmath>
#include <envhost/fields.hpp>
#include <map>

namespace envhost {

struct Duration {
  std::int64_t ms = 0;

  static json::object schema() { return {{"type", json::array{"number", "string"}}}; }
  [[nodiscard]] json::value to_tree() const { return ms / 1000; }
  // Rounded up, and never 0.
  [[nodiscard]] std::int64_t whole_seconds() const {
    return std::max<std::int64_t>((ms + 999) / 1000, 1);
  }

  static Duration from_tree(const json::value& tree, std::string_view name) {
    static const std::map<std::string_view, double> unit_ms{
        {"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    constexpr double longest_ms = 3650 * 86400e3;
    const std::string text = tree.is_string() ? std::string{tree.get_string()} : to_text(tree);
    double count = -1;
    std::string_view unit = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
    unit.remove_prefix(unit.starts_with(' ') ? 1 : 0);
    const double ms = unit_ms.contains(unit) ? count * unit_ms.at(unit) : -1;
    if (!(ms >= 0 && ms <= longest_ms)) {
      throw Error{Code::invalid_argument,
                  in_quotes(name) +
                      R"( must be a number of seconds or a time like "30m", "2h" or "7d", )" +
                      "up to ten years, not " + in_quotes(text)};
    }
    return {static_cast<std::int64_t>(std::ceil(ms))};
  }
};

}  // namespace envhost
