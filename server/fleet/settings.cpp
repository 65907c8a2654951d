#include "server/fleet/settings.hpp"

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
