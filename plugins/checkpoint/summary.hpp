// A call in one line, for the timeline.
#pragma once

#include <envhost/call.hpp>

#include "text/patch.hpp"

namespace envhost::checkpoint {

inline std::string one_line(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string line{utf8::without_partial_end(text.substr(0, longest))};
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return text.size() > longest ? line + "..." : line;
}

inline std::vector<patch::File> patched_files(const json::object& arguments) {
  const std::string_view text = text_at(arguments, "patch");
  return text.empty() ? std::vector<patch::File>{} : patch::parse_if_valid(text);
}

// Never a file's content, input or environment, which may be secret.
inline std::string summary_of(const json::object& arguments) {
  std::string text;
  const auto add = [&](std::string_view word, const char* separator) {
    text.append(text.empty() || word.empty() ? "" : separator).append(word.substr(0, 1000));
  };
  for (const char* key : {"command", "path", "processId"}) {
    add(text_at(arguments, key), " ");
  }
  add(text_at(arguments, "destination"), " -> ");
  for (const std::string& path : patch::paths_in(patched_files(arguments))) {
    add(path, ", ");
  }
  if (const json::value* argv = arguments.if_contains("argv");
      argv != nullptr && argv->is_array()) {
    for (const json::value& word : argv->get_array()) {
      add(word.is_string() ? std::string_view{word.get_string()} : "", " ");
    }
  }
  return one_line(text);
}

// The files that a call is about to change, as far as its arguments tell.
inline std::vector<std::string> targets_of(const json::object& arguments) {
  std::vector<std::string> targets = patch::paths_in(patched_files(arguments));
  for (const char* key : {"path", "destination"}) {
    if (const std::string_view path = text_at(arguments, key); !path.empty()) {
      targets.emplace_back(path);
    }
  }
  return targets;
}

}  // namespace envhost::checkpoint
