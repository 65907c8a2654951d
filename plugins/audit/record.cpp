#include "record.hpp"

#include <envhost/base64.hpp>

#include "text/patch.hpp"
#include "text/timestamp.hpp"

namespace envhost::audit {
namespace {

// These limits count bytes of JSON text.
constexpr std::size_t most_name_bytes = 2048;
constexpr std::size_t most_argument_bytes = 8192;
constexpr std::size_t most_bytes_of_arguments = 40960;
constexpr std::size_t most_message_bytes = 320;
constexpr std::size_t outcome_room = most_message_bytes + 80;
constexpr std::size_t stream_room = 120;

constexpr std::array<std::string_view, 6> content_keys{"content", "stdin",   "input",
                                                       "search",  "replace", "edits"};

// Cuts out the middle of `text` if it would take more than `most` bytes as JSON.
json::string shortened(std::string_view text, std::size_t most) {
  constexpr std::size_t longest_escape = 6;
  if ((text.size() * longest_escape) + 2 <= most ||
      (text.size() < most && to_text(json::string{text}).size() <= most)) {
    return {text};
  }
  for (std::size_t half = (std::min(most, text.size()) - 5) / 2;; half = half * 7 / 8) {
    json::string ends{utf8::without_partial_end(text.substr(0, half))};
    ends.append("...").append(utf8::without_partial_start(text.substr(text.size() - half)));
    if (to_text(ends).size() <= most) {
      return ends;
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
json::value redacted(const json::value& value, const Secrets& secrets) {
  if (const json::string* text = value.if_string()) {
    return json::string{secrets.redacted(*text)};
  }
  if (const json::array* items = value.if_array()) {
    json::array clean;
    for (const json::value& item : *items) {
      clean.push_back(redacted(item, secrets));
    }
    return clean;
  }
  if (const json::object* members = value.if_object()) {
    json::object clean;
    for (const auto& member : *members) {
      clean[secrets.redacted(member.key())] = redacted(member.value(), secrets);
    }
    return clean;
  }
  return value;
}

json::object digest_of(const json::value& value) {
  return (value.is_string() ? Digest{value.get_string()} : Digest{to_text(value)}).summary();
}

// Hashes the decoded bytes, so that the digest agrees with sha256sum of the written file.
json::object digest_of_base64(const json::string& text) {
  try {
    return Digest{base64::decode(std::string{text})}.summary();
  } catch (const Error&) {
    return Digest{text}.summary();  // the backend refuses it, and that is recorded
  }
}

json::value without_contents(const json::key_value_pair& argument, bool is_base64,
                             const Secrets& secrets) {
  const std::string_view key = argument.key();
  const json::value& value = argument.value();
  if (key == "content" && is_base64 && value.is_string()) {
    return digest_of_base64(value.get_string());
  }
  if (std::ranges::find(content_keys, key) != content_keys.end()) {
    return digest_of(value);
  }
  if (key == "patch" && value.is_string()) {
    json::object digest = digest_of(value);
    std::vector<std::string> paths = patch::paths_in(patch::parse_if_valid(value.get_string()));
    digest["paths"] = redacted(to_json(paths), secrets);
    return digest;
  }
  if (key == "env" && value.is_object()) {
    json::object digests;
    for (const auto& variable : value.get_object()) {
      digests[secrets.redacted(variable.key())] = digest_of(variable.value());
    }
    return digests;
  }
  return redacted(value, secrets);
}

// Each argument has a limit of its own, so that a long one cannot push out the command.
void add_arguments(json::object& record, const json::object& arguments, const Secrets& secrets) {
  const bool is_base64 = text_at(arguments, "encoding") == "base64";
  json::object kept;
  std::size_t total = 0;
  for (const auto& argument : arguments) {
    json::value value = without_contents(argument, is_base64, secrets);
    std::string text = to_text(value);
    if (text.size() > most_argument_bytes) {
      json::object summary = digest_of(value);
      summary["excerpt"] = shortened(
          value.is_string() ? std::string_view{value.get_string()} : text, most_argument_bytes);
      value = std::move(summary);
      text = to_text(value);
    }
    const std::string key = secrets.redacted(argument.key());
    if (const std::size_t size = to_text(json::string{key}).size() + text.size() + 2;
        total + size <= most_bytes_of_arguments) {
      total += size;
      kept[key] = std::move(value);
    }
  }
  const std::size_t left_out = arguments.size() - kept.size();
  record["arguments"] = std::move(kept);
  if (left_out > 0) {
    record["argumentsLeftOut"] = left_out;
  }
}

}  // namespace

Record::Record(const Setup& setup, Call& call, const Secrets& secrets)
    : operation_{call.operation} {
  const auto name = [&](std::string_view text) {
    return shortened(secrets.redacted(text), most_name_bytes);
  };
  const json::object& context = call.context.object();
  json::object record;
  record["time"] = timestamp(wall_time());
  record["environment"] = name(setup.environment_id);
  record["session"] = name(setup.session);
  record["executionId"] = name(text_at(context, "executionId"));
  record["user"] = context.contains("user") ? name(text_at(context, "user")) : json::value{};
  record["operation"] = name(call.operation);
  add_arguments(record, call.arguments.object(), secrets);
  prefix_ = to_text(record);
  prefix_.back() = ',';
  if (call.input != nullptr) {
    call.input = &source_.emplace(*call.input);
  }
}

std::string Record::started() const { return prefix_ + R"("outcome":"started"})"; }

std::string Record::succeeded(const Result& result) const {
  json::object outcome;
  outcome["outcome"] = "ok";
  if (operation_ == "execute_command" || operation_ == "terminate_process") {
    if (const json::value* code = result.object().if_contains("exitCode");
        code != nullptr && code->is_number()) {
      outcome["exitCode"] = *code;
    }
  } else if (operation_ == "start_process") {
    outcome["processId"] = shortened(text_at(result.object(), "processId"), most_message_bytes);
  }
  return ended(std::move(outcome));
}

std::string Record::failed(const Error& error) const {
  // These messages quote lines of the file or of the change, which the log does not hold.
  if ((operation_ == "edit_file" || operation_ == "apply_patch") &&
      (error.code() == Code::no_match || error.code() == Code::invalid_argument)) {
    return ended({{"outcome", name_of(error.code())}});
  }
  return ended({{"outcome", name_of(error.code())},
                {"message", shortened(error.what(), most_message_bytes)}});
}

std::size_t Record::max_size() const {
  return prefix_.size() + outcome_room + (source_ ? stream_room : 0);
}

std::string Record::ended(json::object outcome) const {
  outcome["durationMs"] = (Clock::now() - start_) / std::chrono::milliseconds{1};
  if (source_) {
    outcome["stream"] = source_->digest().summary();
  }
  return prefix_ + to_text(outcome).substr(1);
}

}  // namespace envhost::audit
