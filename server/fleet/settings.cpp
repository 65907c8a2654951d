#include "server/fleet/settings.hpp"

#include <sys/stat.h>

#include <envhost/schema.hpp>

#include "host/core/folders.hpp"
#include "server/fleet/server_folder.hpp"
#include "text/host_name.hpp"
#include "text/random_id.hpp"

namespace envhost::server {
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
  expect(host_name(settings.port_domain) == settings.port_domain,
         "port_domain must be a name in lower case, like \"sandbox.example.com\"");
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
      host::load_table(choice, "server", schema_of<Settings>(Direction::input), check));
}

host::Token generate_token(std::string origin) {
  // Older E2B clients take a key only in this shape.
  return {"e2b_" + random_id(40), std::move(origin)};
}

host::Token obtain_token(const PipelineChoice& choice, const fs::path& state_dir) {
  const fs::path file = state_dir / "token";
  std::optional<host::Token> token = host::find_token(choice);
  if (!token) {
    token = generate_token(file);
    write_whole_file(file, token->secret + '\n');
  }
  if (token->origin == file) {
    ::chmod(file.c_str(), S_IRUSR | S_IWUSR);
  }
  if (!can_be_token(token->secret)) {
    throw Error{Code::invalid_argument, "the token in " + token->origin +
                                            " must be 1 to 512 ASCII characters with no space; " +
                                            "remove it to have one made up"};
  }
  return *token;
}

}  // namespace envhost::server
