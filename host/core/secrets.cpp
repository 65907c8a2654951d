#include "host/core/secrets.hpp"

#include <cstring>
#include <envhost/fd.hpp>

#include "host/core/folders.hpp"
#include "host/core/loader.hpp"
#include "host/core/pipeline_settings.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

StringMap& hidden_variables() {
  static StringMap hidden;
  return hidden;
}

void record_variable(const std::string& name, StringMap& secrets) {
  if (const auto value = variable_for_settings(name)) {
    secrets.emplace(name, *value);
  }
}

// Records each ${NAME} in the text.
void record_variables_in(std::string_view text, StringMap& secrets) {
  for (std::size_t start = 0; (start = text.find("${", start)) != std::string_view::npos;) {
    start += 2;
    record_variable(std::string{text.substr(start, text.find('}', start) - start)}, secrets);
  }
}

class SecretFinder {
 public:
  explicit SecretFinder(const PipelineSettings& settings) : settings_{settings} {}

  // Looks at the top of the file, or at one of its [pipelines.NAME] tables.
  void search_pipeline(const json::object& tables, StringMap& secrets) const {
    for (const auto& table : tables) {
      if (table.key() != "pipelines" && to_text(table.value()).find("${") != std::string::npos) {
        search(table.key(), table.value(), schema_of_plugin(table.key()), secrets);
      }
    }
  }

 private:
  // A plugin that the chosen pipeline does not use may be missing or broken.
  [[nodiscard]] json::object schema_of_plugin(const std::string& name) const {
    try {
      return settings_schema_of(load_plugin(find_plugin(name, settings_.folders())));
    } catch (const Error&) {
      return {};
    }
  }

  static void search(std::string_view key, const json::value& value, const json::object& schema,
                     StringMap& secrets) {
    const json::value* is_secret = schema.if_contains("writeOnly");
    if (key == "token" || key == "api_key" || (is_secret != nullptr && *is_secret == true)) {
      record_variables_in(to_text(value), secrets);
    } else if (value.is_array()) {
      for (const json::value& item : value.get_array()) {
        search({}, item, object_at(schema, "items"), secrets);
      }
    } else if (value.is_object() && key != "env") {  // env is meant for commands
      const json::object& listed = object_at(schema, "properties");
      for (const auto& member : value.get_object()) {
        search(member.key(), member.value(),
               listed.contains(member.key()) ? object_at(listed, member.key())
                                             : object_at(schema, "additionalProperties"),
               secrets);
      }
    }
  }

  const PipelineSettings& settings_;
};

}  // namespace

StringMap own_secret_variables() {
  StringMap secrets;
  record_variable("ENVHOST_TOKEN", secrets);
  record_variable("E2B_API_KEY", secrets);
  return secrets;
}

StringMap find_secret_variables(const PipelineSettings& settings) {
  StringMap secrets = own_secret_variables();
  const SecretFinder finder{settings};
  finder.search_pipeline(settings.file().root, secrets);
  for (const auto& named : object_at(settings.file().root, "pipelines")) {
    finder.search_pipeline(named.value().get_object(), secrets);
  }
  return secrets;
}

void hide_secret_variables(const Pipeline& pipeline, std::string_view token) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    char* equals = std::strchr(*entry, '=');
    if (equals != nullptr && (pipeline.secret_variables.contains({*entry, equals}) ||
                              (!token.empty() && token == equals + 1))) {
      hidden_variables()[names.emplace_back(*entry, equals)] = equals + 1;
      // /proc/PID/environ shows this memory, whatever unsetenv does.
      std::memset(equals + 1, 0, std::strlen(equals + 1));
    }
  }
  for (const std::string& name : names) {
    ::unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
}

std::optional<std::string> variable_for_settings(const std::string& name) {
  const auto hidden = hidden_variables().find(name);
  if (hidden != hidden_variables().end()) {
    return hidden->second;
  }
  return variable(name.c_str());
}

std::optional<Token> find_token(const PipelineChoice& choice) {
  if (const auto secret = variable("ENVHOST_TOKEN")) {
    return Token{*secret, "ENVHOST_TOKEN"};
  }
  if (const json::object table = load_table(choice, "server", {}); table.contains("token")) {
    return Token{std::string{text_at(table, "token")}, "[server] token"};
  }
  constexpr std::size_t longest_file = 4096;
  const std::filesystem::path file = with_defaults(choice.installation).state_dir / "token";
  const std::string attempt = "cannot read " + in_quotes(file.native());
  const Fd stored{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!stored) {
    return errno == ENOENT ? std::optional<Token>{} : throw system_failure(attempt);
  }
  std::string secret = read_all(stored.get(), longest_file, attempt);
  secret.erase(secret.find_last_not_of("\r\n") + 1);
  return Token{std::move(secret), file};
}

}  // namespace envhost::host
