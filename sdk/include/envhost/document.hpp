// A JSON object as text or as a tree. Each form is made only when asked for, so a layer that
// merely forwards a call parses nothing.
#pragma once

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <envhost/error.hpp>
#include <envhost/utf8.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace envhost {

namespace json = boost::json;

inline constexpr std::size_t max_json_depth = 64;

// Serializes the tree and repairs broken UTF-8, which Boost.JSON would pass through.
template <class Tree>
std::string to_text(const Tree& tree) {
  std::string text = json::serialize(tree);
  utf8::repair(text);
  return text;
}

// Why the text is not JSON, and where. It is parsed again, since json::parse tells no position.
inline std::string syntax_error_in(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  boost::system::error_code problem;
  const std::string_view before = text.substr(0, json::parser{{}, options}.write(text, problem));
  const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
  return problem.message() + " at line " + std::to_string(std::ranges::count(before, '\n') + 1) +
         ", column " + std::to_string(column);
}

inline json::object parse_object(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_json_depth;
  boost::system::error_code problem;
  json::value tree = json::parse(text, problem, {}, options);
  if (problem == json::error::too_deep) {
    throw Error{Code::invalid_argument,
                "the JSON is nested more than " + std::to_string(max_json_depth) + " levels deep"};
  }
  if (problem) {
    throw Error{Code::invalid_argument, "not valid JSON: " + syntax_error_in(text)};
  }
  if (!tree.is_object()) {
    throw Error{Code::invalid_argument, "expected a JSON object, like {\"path\": \"a.txt\"}"};
  }
  return std::move(tree.get_object());
}

// The string under a key; empty if there is none.
inline std::string_view text_at(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr && value->is_string() ? std::string_view{value->get_string()}
                                                : std::string_view{};
}

// Not thread-safe, even when const, since reading a document may parse or serialize it.
class Document {
 public:
  Document() : borrowed_{"{}"} {}
  Document(json::object tree) : tree_{std::move(tree)} {}  // NOLINT(*-explicit-constructor)

  static Document owning(std::string text) {
    Document document;
    if (!text.empty()) {
      document.borrowed_ = {};
      document.owned_ = std::move(text);
    }
    return document;
  }

  // The text must outlive the document and its copies.
  static Document borrowing(std::string_view text) {
    Document document;
    if (!text.empty()) {
      document.borrowed_ = text;
    }
    return document;
  }

  [[nodiscard]] std::string_view text() const {
    if (!borrowed_.empty()) {
      return borrowed_;
    }
    if (owned_.empty() && tree_) {
      owned_ = to_text(*tree_);
    }
    return owned_;
  }

  [[nodiscard]] const json::object& object() const { return tree(); }

  // Returns the tree for changing. Do not use the reference after the next call of text().
  json::object& edit() {
    json::object& changeable = tree();
    borrowed_ = {};
    owned_.clear();
    return changeable;
  }

 private:
  json::object& tree() const {
    if (!tree_) {
      tree_ = parse_object(text());
    }
    return *tree_;
  }

  std::string_view borrowed_;
  mutable std::string owned_;
  mutable std::optional<json::object> tree_;
};

}  // namespace envhost
