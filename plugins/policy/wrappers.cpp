#include "wrappers.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace envhost::policy {
namespace {

struct Wrapper {
  std::string_view name;
  std::string_view short_with_value{};
  std::string_view long_with_value{};  // each after a space
  std::size_t operands = 0;            // before the command
  bool changes_user = false;
};

constexpr std::array wrappers{
    Wrapper{"builtin"},
    Wrapper{"busybox"},
    Wrapper{"command"},
    Wrapper{"doas", "aCu", "", 0, true},
    Wrapper{"env", "aCSu", " argv0 chdir split-string unset"},
    Wrapper{"exec", "a"},
    Wrapper{"ionice", "cn", " class classdata"},
    Wrapper{"nice", "n", " adjustment"},
    Wrapper{"nohup"},
    Wrapper{"setsid"},
    Wrapper{"stdbuf", "eio", " error input output"},
    Wrapper{"sudo", "CDghpRrTtUu",
            " chdir chroot close-from command-timeout group host other-user prompt role type user",
            0, true},
    Wrapper{"time", "fo", " format output"},
    Wrapper{"timeout", "ks", " kill-after signal", 1},
    Wrapper{"xargs", "adEILnPs",
            " arg-file delimiter max-args max-chars max-procs process-slot-var"},
};

constexpr std::array shells{"ash", "bash", "dash", "ksh", "sh", "zsh"};

using Words = std::span<const Word>;

bool all_known(Words words) { return std::ranges::all_of(words, &Word::is_known); }

Reading read_joined(Words words, int depth) {
  std::string text;
  for (const Word& word : words) {
    text.append(word.text).append(1, ' ');
  }
  text.resize(text.size() - (text.empty() ? 0 : 1));
  Reading reading = read_shell_text(text, depth);
  if (!all_known(words)) {
    reading.note_doubt("text that is run as commands is known only once it is expanded");
  }
  return reading;
}

std::optional<Reading> script_of_shell(Words words, int depth) {
  bool has_script = false;
  std::size_t at = 0;
  for (; at < words.size() && words[at].text.find_first_of("-+") == 0; ++at) {
    const std::string& option = words[at].text;
    if (option.starts_with("--")) {
      at += option == "--rcfile" || option == "--init-file" ? 1 : 0;
    } else {
      has_script = has_script || option.find('c') != std::string_view::npos;
      at += option.find_first_of("oO") != std::string_view::npos ? 1 : 0;
    }
  }
  if (!has_script || at >= words.size()) {
    return {};
  }
  Reading reading = read_joined(words.subspan(at, 1), depth);
  if (!all_known(words.first(at))) {
    reading.note_doubt("a shell's option is known only once it is expanded");
  }
  return reading;
}

struct Option {
  char letter = 0;  // the first of a long one
  std::string value;
};

// Takes one word from `words`, or two. The result is empty unless it has a value.
Option take_option(const Wrapper& wrapper, Words& words) {
  const std::string& text = words[0].text;
  words = words.subspan(1);
  Option option;
  if (text.starts_with("--")) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(2, equals - 2);
    if (equals != std::string_view::npos) {
      return {text[2], text.substr(equals + 1)};
    }
    option.letter =
        wrapper.long_with_value.find(' ' + name) != std::string_view::npos ? text[2] : '\0';
  } else if (const std::size_t at = text.find_first_of(wrapper.short_with_value);
             at != std::string_view::npos) {
    option = {text[at], text.substr(at + 1)};
  }
  if (option.letter != 0 && option.value.empty() && !words.empty()) {
    option.value = words[0].text;
    words = words.subspan(1);
  }
  return option;
}

// xargs puts what it reads in place of a marker, or else at the end.
void add_unknown_input(Command& command, const std::string& marker) {
  for (Word& word : command) {
    word.is_known = word.is_known && word.text.find(marker) == std::string_view::npos;
  }
  command.push_back({"$_", false});
}

std::optional<Reading> command_of_wrapper(const Wrapper& wrapper, const Words all, int depth) {
  Words words = all;
  std::string marker = "{}";
  while (!words.empty() && words[0].text.starts_with('-')) {
    if (words[0].text == "--") {
      words = words.subspan(1);
      break;
    }
    if (wrapper.name == "command" && words[0].text.find_first_of("vV") != std::string_view::npos) {
      return {};  // it only looks the name up
    }
    const Option option = take_option(wrapper, words);
    if (wrapper.name == "env" && (option.letter == 'S' || option.letter == 's')) {
      Command split{{option.value}};
      split.insert(split.end(), words.begin(), words.end());
      Reading reading = read_joined(split, depth);
      reading.note_doubt("env -S splits text by rules of its own");
      return reading;
    }
    marker = option.letter == 'I' || option.letter == 'r' ? option.value.substr(0, 16) : marker;
  }
  words = words.subspan(std::min(wrapper.operands, words.size()));
  while ((wrapper.name == "env" || wrapper.name == "sudo" || wrapper.name == "time") &&
         !words.empty() && words[0].text.find('=') != std::string_view::npos) {
    words = words.subspan(1);
  }
  Reading reading;
  if (!all_known(all.first(all.size() - words.size()))) {
    reading.note_doubt("a wrapper's option is known only once it is expanded");
  } else if (words.empty()) {
    return {};
  }
  if (!words.empty()) {
    Command& inner = reading.commands.emplace_back(words.begin(), words.end());
    if (wrapper.name == "xargs") {
      add_unknown_input(inner, marker);
    }
  }
  return reading;
}

}  // namespace

std::optional<Wrapped> unwrap(const Command& command, int depth) {
  const std::string_view program = command[0].text;
  const std::string_view name = base_name(program);
  const Words arguments = Words{command}.subspan(1);
  const auto* wrapper = std::ranges::find(wrappers, name, &Wrapper::name);
  std::optional<Reading> inner;
  if (wrapper != wrappers.end()) {
    inner = command_of_wrapper(*wrapper, arguments, depth);
  } else if (name == "trap" && arguments.size() >= 2) {
    inner = read_joined(arguments.subspan(arguments[0].text == "--" ? 1 : 0, 1), depth);
  } else if (name == "eval") {
    inner = read_joined(arguments, depth);
  } else if (std::ranges::find(shells, name) != shells.end()) {
    inner = script_of_shell(arguments, depth);
  }
  if (!inner) {
    return {};
  }
  // Anything could be called ./env.
  const std::string_view folder = program.substr(0, program.size() - name.size());
  return Wrapped{std::move(*inner),
                 (folder.empty() || folder == "/bin/" || folder == "/usr/bin/") &&
                     (wrapper == wrappers.end() || !wrapper->changes_user)};
}

}  // namespace envhost::policy
