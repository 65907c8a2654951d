#include "api/config_file.hpp"

#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cmath>
#include <set>

namespace envhost::kubernetes {
namespace {

// An alias repeats what it names, so a small file can stand for a huge tree.
constexpr std::size_t max_expanded_bytes = 64 * limits::mib;
constexpr std::size_t bytes_a_value = 64;
constexpr int max_entries = 250'000;

// The parser needs hundreds of bytes for each entry, so the characters that can begin an entry are
// counted before parsing.
void check_entries(std::string_view text) {
  YAML::Mark mark;
  for (int entries = 0; !text.empty(); text.remove_prefix(1)) {
    const char sign = text[0];
    const bool stands_alone = text.size() == 1 || static_cast<unsigned char>(text[1]) <= ' ';
    mark.line += sign == '\n' ? 1 : 0;
    if ((sign == ',' || sign == '[' || sign == '{' ||
         (stands_alone && (sign == '-' || sign == ':' || sign == '?'))) &&
        ++entries > max_entries) {
      throw YAML::Exception{mark, "it has over 250,000 entries"};
    }
  }
}

template <class Number, class... Base>
std::optional<Number> whole_text_as(std::string_view text, Base... base) {
  Number number{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number, base...);
  return problem == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

// Kubernetes reads YAML 1.1, where `yes` is true and 0644 is octal.
json::value unquoted_scalar(const std::string& text) {
  static const std::set<std::string_view> yes{"y",    "Y",    "yes", "Yes", "YES", "true",
                                              "True", "TRUE", "on",  "On",  "ON"};
  static const std::set<std::string_view> no{"n",     "N",     "no",  "No",  "NO", "false",
                                             "False", "FALSE", "off", "Off", "OFF"};
  if (yes.contains(text) || no.contains(text)) {
    return yes.contains(text);
  }
  std::string digits = text.substr(text.starts_with('+') ? 1 : 0);
  if (!text.starts_with('_')) {
    std::erase(digits, '_');
  }
  for (const auto& [prefix, base] :
       {std::pair<std::string_view, int>{"0x", 16}, {"0o", 8}, {"0b", 2}, {"0", 8}, {"", 10}}) {
    if (digits.starts_with(prefix)) {
      if (const auto number = whole_text_as<std::int64_t>(digits.substr(prefix.size()), base)) {
        return *number;
      }
    }
  }
  const std::optional<double> number = whole_text_as<double>(digits);
  return number && std::isfinite(*number) ? json::value(*number) : json::value(text);
}

class Converter {
 public:
  json::value convert(const YAML::Node& node, std::size_t depth) {
    spend(node);
    if (depth > max_json_depth) {
      throw YAML::Exception{node.Mark(), "it is nested more than 64 deep"};
    }
    if (node.IsMap()) {
      return convert_map(node, depth);
    }
    if (node.IsSequence()) {
      json::array items;
      for (const YAML::Node& item : node) {
        items.push_back(convert(item, depth + 1));
      }
      return items;
    }
    if (!node.IsScalar()) {
      return nullptr;
    }
    const bool is_text = node.Tag() == "!" || node.Tag() == "tag:yaml.org,2002:str";
    return is_text ? json::value(node.Scalar()) : unquoted_scalar(node.Scalar());
  }

 private:
  json::object convert_map(const YAML::Node& node, std::size_t depth) {
    json::object object;
    for (const auto& entry : node) {
      spend(entry.first);
      if (entry.first.IsMap() || entry.first.IsSequence()) {
        throw YAML::Exception{entry.first.Mark(), "a key must be text"};
      }
      json::value value = convert(entry.second, depth + 1);
      if (entry.first.Scalar() != "<<" || entry.first.Tag() == "!") {
        object[entry.first.Scalar()] = std::move(value);
      } else if (value.is_array()) {
        for (const json::value& one : value.get_array()) {
          merge(one, object, entry.first.Mark());
        }
      } else {
        merge(value, object, entry.first.Mark());
      }
    }
    return object;
  }

  static void merge(const json::value& from, json::object& into, const YAML::Mark& mark) {
    if (!from.is_object()) {
      throw YAML::Exception{mark, "<< takes a map, or a list of maps"};
    }
    for (const auto& [key, value] : from.get_object()) {
      into.emplace(key, value);
    }
  }

  void spend(const YAML::Node& node) {
    spent_ += bytes_a_value + node.Scalar().size();
    if (spent_ > max_expanded_bytes) {
      throw YAML::Exception{node.Mark(), "with its aliases filled in, it is over 64 MiB"};
    }
  }

  std::size_t spent_ = 0;
};

}  // namespace

json::object read_yaml_file(const std::string& path) {
  try {
    const std::string text = read_small_file(path);
    check_entries(text);
    const YAML::Node root = YAML::Load(text);
    if (root.IsNull()) {
      return {};
    }
    if (!root.IsMap()) {
      throw YAML::Exception{root.Mark(), "expected keys with values, like \"kind: ...\""};
    }
    return std::move(Converter{}.convert(root, 0).get_object());
  } catch (const YAML::Exception& error) {
    throw Error{Code::invalid_argument, path + ':' + std::to_string(error.mark.line + 1) +
                                            ": cannot read this YAML: " + error.msg};
  }
}

}  // namespace envhost::kubernetes
