#include "service/settings.hpp"

#include <cmath>
#include <envhost/schema.hpp>

namespace envhost::host::service {
namespace {

void expect(bool holds, const std::string& rule) {
  if (!holds) {
    throw Error{Code::invalid_argument, rule};
  }
}

void check(const json::object& table) {
  const auto settings = from_object<Settings>(table);
  expect(!settings.token || can_be_token(*settings.token),
         "token must be 1 to 512 ASCII characters with no space");
  expect(settings.client_timeout.ms > 0, "client_timeout must be more than 0");
  expect(settings.max_header_size.bytes >= limits::kib &&
             settings.max_header_size.bytes <= 63 * limits::kib,
         "max_header_size must be from 1 KiB to 63 KiB");
  expect(settings.max_body_size.bytes <= limits::message_bytes,
         "max_body_size can be at most 160 MiB; larger contents go as streams");
  for (const std::string& origin : settings.allowed_origins) {
    expect(origin == "*" ||
               (origin.find("://") != std::string::npos && std::ranges::count(origin, '/') == 2),
           "allowed_origins: write " + in_quotes(origin) + " as a browser sends it, like " +
               "\"https://app.example\", with no path");
  }
}

}  // namespace

Duration Duration::from_tree(const json::value& tree, std::string_view name) {
  static const std::map<std::string_view, double> unit_ms{
      {"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
  constexpr double longest_ms = 3650 * 86400e3;
  const std::string text = tree.is_string() ? std::string{tree.get_string()} : to_text(tree);
  double count = -1;
  std::string_view unit = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  unit.remove_prefix(unit.starts_with(' ') ? 1 : 0);
  const double ms = unit_ms.contains(unit) ? count * unit_ms.at(unit) : -1;
  expect(ms >= 0 && ms <= longest_ms,
         in_quotes(name) + R"( must be a number of seconds or a time like "30m", "2h" or "7d", )" +
             "up to ten years, not " + in_quotes(text));
  return {static_cast<std::int64_t>(std::ceil(ms))};
}

bool can_be_token(std::string_view text) {
  constexpr std::size_t longest = 512;
  return !text.empty() && text.size() <= longest &&
         std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

Settings load_settings(const PipelineChoice& choice) {
  return from_object<Settings>(
      load_table(choice, "server", schema_of<Settings>(Direction::input), check));
}

}  // namespace envhost::host::service
