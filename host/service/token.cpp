#include "service/token.hpp"

#include <sys/stat.h>

#include <envhost/random_id.hpp>

#include "core/folders.hpp"
#include "service/server_folder.hpp"

namespace envhost::host::service {
namespace {

std::optional<Token> find_token(const Settings& settings, const fs::path& state_dir) {
  if (const auto secret = variable("ENVHOST_TOKEN")) {
    return Token{*secret, "ENVHOST_TOKEN"};
  }
  if (settings.token) {
    return Token{*settings.token, "[server] token"};
  }
  if (std::optional<std::string> secret = read_small_file(state_dir / "token")) {
    secret->erase(secret->find_last_not_of("\r\n") + 1);
    return Token{*secret, state_dir / "token"};
  }
  return {};
}

}  // namespace

Token made_up_token(std::string origin) {
  // Older E2B clients take a key only in this shape.
  return {"e2b_" + random_id(40), std::move(origin)};
}

Token obtain_token(const Settings& settings, const fs::path& state_dir) {
  const fs::path file = state_dir / "token";
  std::optional<Token> token = find_token(settings, state_dir);
  if (!token) {
    token = made_up_token(file);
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

std::optional<std::string> known_token(const PipelineChoice& choice) {
  const auto token =
      find_token(load_settings(choice), with_defaults(choice.installation).state_dir);
  return token ? std::optional{token->secret} : std::nullopt;
}

void unset_variables_holding(const std::string& secret) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('='); text.substr(equals + 1) == secret) {
      names.emplace_back(text.substr(0, equals));
    }
  }
  for (const std::string& name : names) {
    ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
}

}  // namespace envhost::host::service
