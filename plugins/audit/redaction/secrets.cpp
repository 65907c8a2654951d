#include "redaction/secrets.hpp"

#include <algorithm>
#include <cstring>
#include <envhost/colours.hpp>
#include <envhost/error.hpp>

namespace envhost::audit {
namespace {

// A secret that is cut is still known with this many bytes of colours inside.
constexpr std::size_t most_colour_bytes = 256;

bool has_escape(std::string_view text) { return text.find('\x1B') != std::string_view::npos; }

// Unlike string_view::find, memmem stays quick on text that is full of the secret's first byte.
std::size_t find(std::string_view text, std::string_view secret, std::size_t from) {
  if (from >= text.size()) {
    return std::string_view::npos;
  }
  const void* found = ::memmem(&text[from], text.size() - from, secret.data(), secret.size());
  return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - text.data())
                          : std::string_view::npos;
}

std::string as_a_terminal_prints(std::string_view value) {
  std::string printed;
  for (const char byte : value) {
    if (byte == '\n') {
      printed += '\r';
    }
    printed += byte;
  }
  return printed;
}

}  // namespace

Secrets::Secrets(const std::vector<std::string>& values) {
  if (values.size() > most_values) {
    throw Error{Code::invalid_argument, "[audit] redact takes at most " +
                                            std::to_string(most_values) +
                                            " values, envhost's own included"};
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::string& value = values[index];
    if (value.size() < fewest_bytes || value.size() > most_bytes) {
      throw Error{Code::invalid_argument,
                  "[audit] redact: value " + std::to_string(index + 1) + " must have " +
                      std::to_string(fewest_bytes) + " to " + std::to_string(most_bytes) +
                      " bytes; if it is a variable, check what that is set to"};
    }
    for (const std::string& form : {value, as_a_terminal_prints(value)}) {
      if (std::ranges::find(values_, form) == values_.end()) {
        values_.push_back(form);
        longest_ = std::max(longest_, form.size() + most_colour_bytes);
      }
    }
  }
}

std::vector<std::pair<std::size_t, std::size_t>> Secrets::places_in(std::string_view text) const {
  constexpr auto none = std::string_view::npos;
  const Uncoloured plain = without_colours(has_escape(text) ? text : "");
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (const std::string& value : values_) {
    for (std::size_t at = 0; (at = find(text, value, at)) != none; ++at) {
      places.emplace_back(at, at + value.size());
    }
    for (std::size_t at = 0; (at = find(std::string_view{plain.text}, value, at)) != none; ++at) {
      places.emplace_back(plain.offsets[at], plain.offsets[at + value.size() - 1] + 1);
    }
  }
  std::ranges::sort(places);
  return places;
}

std::size_t Secrets::copy(std::string_view text, Range range, std::string& out) const {
  std::size_t at = range.from;
  bool follows_mark = range.follows_mark;
  for (const auto& [start, end] : places_in(text)) {
    if (start >= range.to) {
      break;
    }
    if (start >= at) {
      out.append(text.substr(at, start - at)).append(mark);
    } else if (end <= at) {
      continue;
    } else if (!follows_mark) {
      out += mark;
    }
    follows_mark = true;
    at = end;
  }
  if (at < range.to) {
    out += text.substr(at, range.to - at);
  }
  return std::max(at, range.to);
}

std::string Secrets::redacted(std::string_view text, Cuts cuts) const {
  const std::size_t from = cuts.start ? partial_prefix_size(text) : 0;
  const std::size_t to = text.size() - (cuts.end ? partial_suffix_size(text) : 0);
  std::string out{from > 0 ? mark : ""};
  if (copy(text, {from, to, from > 0}, out) == to && to < text.size()) {
    out += mark;
  }
  return out;
}

std::size_t Secrets::partial_suffix_size(std::string_view text) const {
  text.remove_prefix(text.size() - std::min(text.size(), longest_));
  const Uncoloured plain = without_colours(has_escape(text) ? text : "");
  const std::size_t size = exact_suffix_size(plain.text);
  return std::max(exact_suffix_size(text),
                  size > 0 ? text.size() - plain.offsets[plain.text.size() - size] : 0);
}

std::size_t Secrets::partial_prefix_size(std::string_view text) const {
  text = text.substr(0, longest_);
  const Uncoloured plain = without_colours(has_escape(text) ? text : "");
  const std::size_t size = exact_prefix_size(plain.text);
  return std::max(exact_prefix_size(text), size > 0 ? plain.offsets[size - 1] + 1 : 0);
}

std::size_t Secrets::exact_suffix_size(std::string_view text) const {
  std::size_t most = 0;
  for (const std::string& value : values_) {
    for (std::size_t size = std::min(value.size() - 1, text.size()); size > most; --size) {
      if (text[text.size() - size] == value[0] &&
          value.starts_with(text.substr(text.size() - size))) {
        most = size;
        break;
      }
    }
  }
  return most;
}

std::size_t Secrets::exact_prefix_size(std::string_view text) const {
  std::size_t most = 0;
  for (const std::string_view value : values_) {
    for (std::size_t skipped = 1; skipped < value.size(); ++skipped) {
      if (const std::string_view rest = value.substr(skipped, text.size());
          text.starts_with(rest)) {
        most = std::max(most, rest.size());
        break;
      }
    }
  }
  return most;
}

std::string StreamRedactor::feed(std::string_view bytes) {
  held_ += bytes;
  return release(held_.size() - secrets_->partial_suffix_size(held_));
}

std::string StreamRedactor::release(std::size_t count) {
  std::string out;
  marked_ = secrets_->copy(held_, {marked_, count, marked_ > 0}, out) - count;
  held_.erase(0, count);
  return out;
}

}  // namespace envhost::audit
