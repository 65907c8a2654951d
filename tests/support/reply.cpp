#include "support/reply.hpp"

#include <envhost/document.hpp>

namespace envhost::test {
namespace {

const json::value& field(const Reply& reply, std::string_view key) {
  const json::value* value = reply.fields.if_contains(key);
  if (value == nullptr) {
    const std::string found =
        reply.code == "ok" ? to_text(reply.fields) : reply.code + ": " + reply.message;
    throw std::runtime_error{"no " + in_quotes(key) + " in " + in_quotes(found)};
  }
  return *value;
}

}  // namespace

std::string Reply::text(std::string_view key) const {
  return std::string{std::string_view{field(*this, key).as_string()}};
}

std::int64_t Reply::number(std::string_view key) const { return field(*this, key).as_int64(); }

bool Reply::flag(std::string_view key) const { return field(*this, key).as_bool(); }

std::vector<Reply> Reply::items(std::string_view key) const {
  std::vector<Reply> replies;
  for (const json::value& item : field(*this, key).as_array()) {
    replies.push_back({.fields = item.as_object()});
  }
  return replies;
}

std::string Reply::joined(std::string_view key, std::string_view member) const {
  std::string words;
  for (const json::value& item : field(*this, key).as_array()) {
    const json::value& word = member.empty() ? item : item.at(member);
    words += words.empty() ? "" : " ";
    words += word.is_string() ? std::string{std::string_view{word.get_string()}} : to_text(word);
  }
  return words;
}

}  // namespace envhost::test
