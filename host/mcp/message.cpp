#include "host/mcp/message.hpp"

#include <charconv>
#include <utility>

namespace envhost::host::mcp {
namespace {

constexpr std::size_t escape_size = 6;  // \uXXXX
constexpr unsigned high_surrogate = 0xD800;
constexpr unsigned low_surrogate = 0xDC00;

// Classifies the escape at `at`: high_surrogate, low_surrogate, or some other value if neither.
unsigned surrogate_at(std::string_view text, std::size_t at) {
  const std::string_view escape = text.substr(at, escape_size);
  unsigned unit = 0;
  if (escape.size() == escape_size && escape.starts_with("\\u")) {
    std::from_chars(escape.data() + 2, escape.data() + escape.size(), unit, 16);
  }
  return unit & 0xFC00U;
}

// Returns true if anything was replaced.
bool replace_lone_surrogates(std::string& text) {
  bool replaced = false;
  for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const unsigned kind = surrogate_at(text, at);
    if (kind == high_surrogate && surrogate_at(text, at + escape_size) == low_surrogate) {
      at += escape_size;
    } else if (kind == high_surrogate || kind == low_surrogate) {
      text.replace(at, escape_size, "\\ufffd");
      replaced = true;
    }
  }
  return replaced;
}

json::value parse(std::string_view text, boost::system::error_code& problem) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  return json::parse(text, problem, {}, options);
}

Fault fault_of(const boost::system::error_code& problem, std::string_view text) {
  if (problem == json::error::too_deep) {
    return {FaultCode::invalid_request,
            "the message is nested more than " + std::to_string(max_json_depth) + " levels deep"};
  }
  return {FaultCode::parse_error, "the message is not valid JSON: " + syntax_error_in(text)};
}

}  // namespace

Message parse_message(std::string_view text) {
  if (constexpr std::string_view order_mark = "\xEF\xBB\xBF"; text.starts_with(order_mark)) {
    text.remove_prefix(order_mark.size());
  }
  boost::system::error_code problem;
  Message message{.tree = parse(text, problem), .size = text.size()};
  std::string repaired_text;
  if (problem) {
    repaired_text = text;
    const bool had_bad_bytes = utf8::repair(repaired_text);
    message.repaired = replace_lone_surrogates(repaired_text) || had_bad_bytes;
    if (message.repaired) {
      message.tree = parse(repaired_text, problem);
    }
  }
  if (problem) {
    IdScanner scanner;
    scanner.feed(text);
    message.tree = scanner.id();
    message.fault = fault_of(problem, repaired_text);
  }
  return message;
}

void MessageBuffer::append(std::string_view bytes) {
  if (!skipping_ && text_.size() + bytes.size() > max_message_bytes) {
    skipping_.emplace().feed(text_);
    std::string{}.swap(text_);
  }
  if (skipping_) {
    skipping_->feed(bytes);
  } else {
    text_ += bytes;
  }
}

Message MessageBuffer::take() {
  if (const std::optional<IdScanner> skipped = std::exchange(skipping_, std::nullopt)) {
    return {.tree = skipped->id(),
            .fault = Fault{FaultCode::invalid_request,
                           "the message is larger than " +
                               std::to_string(max_message_bytes / limits::mib) +
                               " MiB; write a large file in parts, with mode \"append\""}};
  }
  return parse_message(std::exchange(text_, {}));
}

}  // namespace envhost::host::mcp
