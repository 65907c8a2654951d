// A size in settings: a number of bytes, or text like "32MiB", "512m" or "1.5 GB".
#pragma once

#include <charconv>
#include <envhost/fields.hpp>

namespace envhost {

struct ByteSize {
  std::int64_t bytes = 0;

  static json::object schema() { return {{"type", json::array{"integer", "string"}}}; }
  [[nodiscard]] json::value to_tree() const { return bytes; }

  // Every unit is a power of 1024, as in Docker's flags.
  static ByteSize from_tree(const json::value& tree, std::string_view name) {
    const std::string text = tree.is_string() ? std::string{tree.get_string()} : to_text(tree);
    double size = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
    std::string unit;
    for (; *end != '\0'; ++end) {
      unit.append(*end == ' ' ? 0 : 1, static_cast<char>(std::tolower(*end)));
    }
    const std::size_t power = unit.empty() ? 0 : std::string_view{"kmgt"}.find(unit[0]) + 1;
    const std::string_view rest = std::string_view{unit}.substr(power > 0 ? 1 : 0);
    size *= static_cast<double>(std::int64_t{1} << (10 * power));
    const bool known = rest.empty() || rest == "b" || (power > 0 && (rest == "i" || rest == "ib"));
    if (!known || !(size >= 1 && size <= static_cast<double>(max_json_integer))) {
      throw Error{Code::invalid_argument, in_quotes(name) + " must be a size like \"32MiB\" or a " +
                                              "number of bytes, not " + in_quotes(text)};
    }
    return {static_cast<std::int64_t>(size)};
  }

  // Formats the size like "1.5 GiB".
  [[nodiscard]] std::string text() const {
    static constexpr std::array units{" bytes", " KiB", " MiB", " GiB", " TiB"};
    std::size_t unit = 0;
    std::int64_t tenths = bytes * 10;
    for (; tenths >= 10240 && unit + 1 < units.size(); ++unit) {
      tenths /= 1024;
    }
    return std::to_string(tenths / 10) +
           (tenths % 10 != 0 ? '.' + std::to_string(tenths % 10) : "") + units.at(unit);
  }
};

}  // namespace envhost
