#include "api/kubeconfig_entry.hpp"

#include <envhost/base64.hpp>

namespace envhost::kubernetes {

bool Entry::flag(std::string_view key) const {
  const json::value* value = find(key);
  if (value != nullptr && !value->is_bool()) {
    throw mistake(std::string{key} + " must be true or false, with no quotes");
  }
  return value != nullptr && value->get_bool();
}

std::string Entry::text(std::string_view key) const {
  return has(key) ? as_text(*find(key), key) : "";
}

std::vector<std::string> Entry::texts(std::string_view key) const {
  std::vector<std::string> all;
  for (const json::value& item : list(key)) {
    all.push_back(as_text(item, key));
  }
  return all;
}

std::string Entry::path(std::string_view key) const {
  return has(key) ? (file_.parent_path() / text(key)).lexically_normal().string() : "";
}

std::string Entry::data(const std::string& key) const {
  const std::string encoded = text(key + "-data");
  if (!encoded.empty() && has(key)) {
    throw mistake("both " + key + " and " + key + "-data are set; remove one");
  }
  try {
    return base64::decode(encoded);
  } catch (const Error&) {
    throw mistake(key + "-data is not base64; make it with `base64 -w0 FILE`");
  }
}

Entry Entry::part(std::string_view key, const std::string& label) const {
  return {has(key) ? as_map(*find(key), key) : json::object{}, file_,
          label.empty() ? label_ : label};
}

std::vector<Entry> Entry::parts(std::string_view key) const {
  std::vector<Entry> all;
  for (const json::value& item : list(key)) {
    all.emplace_back(as_map(item, key), file_, label_);
  }
  return all;
}

const json::value* Entry::find(std::string_view key) const {
  const json::value* value = fields_.if_contains(key);
  const bool is_empty =
      value == nullptr || value->is_null() || (value->is_string() && value->get_string().empty());
  return is_empty ? nullptr : value;
}

const json::array& Entry::list(std::string_view key) const {
  static const json::array none;
  const json::value* value = find(key);
  if (value != nullptr && !value->is_array()) {
    throw mistake(std::string{key} + " must be a list");
  }
  return value != nullptr ? value->get_array() : none;
}

std::string Entry::as_text(const json::value& value, std::string_view key) const {
  if (!value.is_string()) {
    throw mistake(std::string{key} + " must hold text; put it in quotes");
  }
  return std::string{value.get_string()};
}

const json::object& Entry::as_map(const json::value& value, std::string_view key) const {
  if (!value.is_object()) {
    throw mistake(std::string{key} + " must hold keys with values");
  }
  return value.get_object();
}

}  // namespace envhost::kubernetes
