#include "host/agents/json_text.hpp"

namespace envhost::host::agents {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr const char* blanks = " \t\r\n";

}  // namespace

JsonText::JsonText(std::string text, std::string file)
    : text_{text.find_first_not_of(blanks) == std::string::npos ? "{}\n" : std::move(text)},
      file_{std::move(file)} {
  if (!parse(text_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0, text_.size())
           .is_object()) {
    throw Error{Code::invalid_argument, in_quotes(file_) + " holds no JSON object; mend it first"};
  }
}

json::value JsonText::parse(std::size_t start, std::size_t end) const {
  json::parse_options options;
  options.max_depth = 512;
  options.allow_comments = options.allow_trailing_commas = true;
  boost::system::error_code problem;
  json::value value = json::parse(text_.substr(start, end - start) + '\n', problem, {}, options);
  if (problem) {
    throw Error{Code::invalid_argument, in_quotes(file_) + " is not JSON in UTF-8 (" +
                                            problem.message() + "); mend it first"};
  }
  return value;
}

// The constructor has checked the text, so these two need not.
std::size_t JsonText::skip_blanks(std::size_t at) const {
  while (text_[at = text_.find_first_not_of(blanks, at)] == '/') {
    at = text_[at + 1] == '/' ? text_.find('\n', at) : text_.find("*/", at + 2) + 2;
  }
  return at;
}

std::size_t JsonText::skip_value(std::size_t at) const {
  for (int depth = 0;; at = skip_blanks(at)) {
    const char first = text_[at++];
    if (first == '"') {
      for (; text_[at] != '"'; at += text_[at] == '\\' ? 2 : 1) {
      }
      ++at;
    } else if (first == '{' || first == '[') {
      ++depth;
    } else if (first == '}' || first == ']') {
      --depth;
    } else if (first != ',' && first != ':') {
      at = text_.find_first_of(" \t\r\n,]}/", at);
    }
    if (depth == 0) {
      return at;
    }
  }
}

std::vector<JsonText::Item> JsonText::items_in(const Item& container) const {
  std::vector<Item> items;
  const char opening = text_[container.value];
  if (opening != '{' && opening != '[') {
    return items;
  }
  for (std::size_t at = skip_blanks(container.value + 1); at < container.end - 1;) {
    const std::size_t value = opening == '{' ? skip_blanks(skip_blanks(skip_value(at)) + 1) : at;
    items.push_back({at, value, skip_value(value)});
    at = skip_blanks(items.back().end);
    at = text_[at] == ',' ? skip_blanks(at + 1) : at;
  }
  return items;
}

std::optional<JsonText::Item> JsonText::find(const Path& path) const {
  const std::size_t top =
      skip_blanks(text_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  std::optional<Item> found = Item{top, top, skip_value(top)};
  for (const auto& part : path) {
    const std::vector<Item> items = found ? items_in(*found) : std::vector<Item>{};
    found.reset();
    const std::string* key = std::get_if<std::string>(&part);
    for (std::size_t index = 0; index < items.size(); ++index) {
      const Item& item = items[index];
      // Of two members with one name, parsers keep the later.
      if (key != nullptr ? item.start != item.value &&
                               parse(item.start, skip_value(item.start)).as_string() == *key
                         : item.start == item.value && index == std::get<std::size_t>(part)) {
        found = item;
      }
    }
  }
  return found;
}

json::value JsonText::at(const Path& path) const {
  const std::optional<Item> item = find(path);
  return item ? parse(item->value, item->end) : nullptr;
}

void JsonText::add(Path path, json::value value) {
  std::optional<std::string> key;
  std::optional<Item> container;
  for (;;) {
    const std::string* last = std::get_if<std::string>(&path.back());
    key = last != nullptr ? std::optional{*last} : std::nullopt;
    path.pop_back();
    container = find(path);
    if (container) {
      break;
    }
    json::value outer;
    (key ? outer.emplace_object()[*key] : outer.emplace_array().emplace_back(nullptr)) =
        std::move(value);
    value = std::move(outer);
  }
  if (text_[container->value] != (key ? '{' : '[')) {
    throw Error{Code::invalid_argument,
                in_quotes(file_) + " has " + in_quotes(text_.substr(container->start, 40)) +
                    " where " + (key ? "an object" : "a list") + " belongs; mend it first"};
  }
  const std::string newline = text_.find("\r\n") != std::string::npos ? "\r\n" : "\n";
  const std::vector<Item> items = items_in(*container);
  const std::size_t line =
      text_.rfind('\n', items.empty() ? container->value : items.back().start) + 1;
  const std::string indent = text_.substr(line, text_.find_first_not_of(" \t", line) - line);
  const std::string item =
      (key ? json::serialize(json::string_view{*key}) + ": " : "") + json::serialize(value);
  if (items.empty()) {
    text_.insert(container->value + 1, newline + indent + "  " + item + newline + indent);
  } else {
    text_.insert(items.back().end, ',' + newline + indent + item);
  }
}

void JsonText::remove(Path path) {
  const Item item = find(path).value();
  path.pop_back();
  const std::vector<Item> items = items_in(find(path).value());
  if (items.size() == 1 && !path.empty()) {
    remove(std::move(path));
    return;
  }
  const std::size_t start = text_.find_last_not_of(blanks, item.start - 1) + 1;
  const std::size_t next = skip_blanks(item.end);
  // The comma before it goes if there is one, since add() put it there.
  const auto place = std::ranges::find(items, item.start, &Item::start);
  const std::size_t comma = place != items.begin() ? skip_blanks(std::prev(place)->end) : next;
  if (comma > item.start && text_[comma] == ',') {
    text_.erase(comma, 1);
  }
  // After a comment, the line must still end.
  const bool follows_comment =
      text_[start - 1] != ',' && text_[start - 1] != '{' && text_[start - 1] != '[';
  const std::size_t from =
      follows_comment || (comma < item.start && start != comma + 1) ? item.start : start;
  text_.erase(from, item.end - from);
  if (comma < item.start) {
    text_.erase(comma, 1);
  }
}

}  // namespace envhost::host::agents
