#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "shell_reader.hpp"

namespace envhost::policy {
namespace {

bool is_assignment(std::string_view source) {
  const auto* end = std::ranges::find_if_not(
      source, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  const std::string_view rest{end, source.end()};
  return end != source.begin() && std::isdigit(static_cast<unsigned char>(source[0])) == 0 &&
         (rest.starts_with('=') || rest.starts_with("+=") ||
          (rest.starts_with('[') && rest.find("]=") != std::string_view::npos));
}

bool is_leading_keyword(std::string_view source) {
  constexpr std::array keywords{"if",    "then",  "elif", "else", "fi", "do",    "done",
                                "while", "until", "!",    "{",    "}",  "coproc"};
  return std::ranges::find(keywords, source) != keywords.end();
}

}  // namespace

// Sorts the words of a list into those of commands and those of the grammar around them.
class ShellReader::CommandBuilder {
 public:
  enum class Part : std::uint8_t { command, loop_name, loop_words, name, subject, patterns, items };

  CommandBuilder(ParsedScript& script, Part first) : part{first}, script_{script} {}

  void add(Token token) {
    const std::string_view source = token.source;
    if (part == Part::command) {
      add_to_command(std::move(token));
    } else if (part == Part::loop_name) {
      part = Part::loop_words;
      follows_loop_name_ = true;
    } else if (part == Part::name || (part == Part::loop_words &&
                                      std::exchange(follows_loop_name_, false) && source == "do")) {
      part = Part::command;
    } else if (part == Part::subject && source == "in") {
      part = Part::patterns;
    } else if (part == Part::patterns && source == "esac") {
      part = Part::command;
      --open_cases;
    }
  }

  void end_command() {
    if (!words.empty()) {
      script_.commands.push_back(std::exchange(words, {}));
    }
    if (part == Part::loop_name || part == Part::loop_words) {
      part = Part::command;
    }
  }

  Part part;
  Command words;
  int open_cases = 0;

 private:
  void add_to_command(Token token) {
    const std::string_view source = token.source;
    const bool is_first = words.empty() || (words.size() == 1 && words[0].text == "time");
    if (is_first && (source == "for" || source == "select")) {
      part = Part::loop_name;
    } else if (is_first && source == "function") {
      part = Part::name;
    } else if (is_first && source == "case") {
      part = Part::subject;
      ++open_cases;
    } else if (is_first && source == "esac" && open_cases > 0) {
      --open_cases;
    } else if (!is_first || !(is_leading_keyword(source) || is_assignment(source))) {
      words.push_back(std::move(token.word));
      return;
    }
    words.clear();
  }

  ParsedScript& script_;
  bool follows_loop_name_ = false;
};

ParsedScript read_shell_text(std::string_view text, int depth) {
  ParsedScript script;
  ShellReader{text, depth, script}.read_list(ShellReader::List::whole_text);
  return script;
}

void ShellReader::read_list(List kind) {
  using Part = CommandBuilder::Part;
  CommandBuilder builder{script_, kind == List::array ? Part::items : Part::command};
  for (skip_blanks(); !rest_.empty(); skip_blanks()) {
    if (rest_[0] == '#') {
      skip(rest_.find('\n'));
    } else if (take("\n")) {
      builder.end_command();
      read_here_documents();
    } else if (read_redirection()) {
      continue;
    } else if (at_word()) {
      Token token = read_word();
      if (token.source.ends_with('=') && take("(")) {
        descend([this] { read_list(List::array); });
      }
      builder.add(std::move(token));
    } else if (take("(")) {
      read_parenthesis(builder);
    } else if (take(")")) {
      builder.end_command();
      if (builder.part == Part::patterns) {
        builder.part = Part::command;
      } else if (kind != List::whole_text) {
        return;
      } else {
        script_.note_uncertainty("a parenthesis closes nothing");
      }
    } else if (builder.open_cases > 0 && (take(";;") || take(";&"))) {
      builder.end_command();
      builder.part = Part::patterns;
    } else {
      skip(1);  // one of ; & |
      builder.end_command();
    }
  }
  builder.end_command();
  if (kind != List::whole_text || builder.open_cases > 0) {
    script_.note_uncertainty("a parenthesis or a case is not closed");
  }
}

// dash reads (( as two subshells, so it counts as arithmetic only after `for`.
void ShellReader::read_parenthesis(CommandBuilder& builder) {
  using Part = CommandBuilder::Part;
  if (builder.part == Part::patterns) {
    return;
  }
  if (builder.part == Part::loop_name) {
    descend([this] { read_enclosed('(', ')', false); });
    builder.part = Part::command;
    return;
  }
  skip_blanks();
  if (builder.words.size() <= 1 && take(")")) {
    builder.words.clear();  // a function's name
    return;
  }
  if (builder.words.size() == 1 && builder.words[0].text == "time") {
    builder.words.clear();
  } else if (!builder.words.empty()) {
    script_.note_uncertainty("a parenthesis stands inside a command");
  }
  builder.end_command();
  descend([this] { read_list(List::in_parentheses); });
}

bool ShellReader::read_redirection() {
  const std::size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
  const std::string_view after = rest_.substr(digits);
  constexpr std::array signs{"<<<", "<<-", "<<", "<&", "<>",  "<",
                             ">>",  ">&",  ">|", ">",  "&>>", "&>"};
  const auto* found =
      std::ranges::find_if(signs, [&](const char* sign) { return after.starts_with(sign); });
  if (found == signs.end() || after.starts_with("<(") || after.starts_with(">(") ||
      (digits > 0 && after[0] == '&')) {
    return false;
  }
  const std::string_view sign = *found;
  skip(digits + sign.size());
  skip_blanks();
  Token target = read_word();
  skip_blanks();
  if (sign.starts_with('&') && !rest_.empty() && rest_[0] != '#' && at_word()) {
    script_.note_uncertainty("words follow &>, which to some shells start a new command");
  }
  if ((sign == "<<" || sign == "<<-") && !met_unclosed_document_) {
    pending_documents_.push_back({std::move(target.word.text),
                                  target.source.find_first_of("'\"\\") == std::string_view::npos,
                                  sign == "<<-"});
  }
  return true;
}

void ShellReader::read_here_documents() {
  for (const HereDocument& document : std::exchange(pending_documents_, {})) {
    const std::string_view start = rest_;
    std::optional<std::string_view> body;
    while (!body && !rest_.empty()) {
      const std::string_view so_far = since(start);
      std::string_view line = rest_.substr(0, rest_.find('\n'));
      skip(line.size() + 1);
      if (document.strips_tabs) {
        line.remove_prefix(std::min(line.find_first_not_of('\t'), line.size()));
      }
      body = line == document.delimiter ? std::optional{so_far} : std::nullopt;
    }
    if (!body) {
      script_.note_uncertainty("a here-document is not closed");
    }
    if (document.expands) {
      Word unused;
      ShellReader{body.value_or(start), depth_, script_}.read_double_quoted(unused, "");
    }
    // The << may have been a shift, as in (( 1 << 2 )), so the rest is also read as commands, once.
    if (!body) {
      rest_ = start;
      met_unclosed_document_ = true;
      return;
    }
  }
}

}  // namespace envhost::policy
