#include <algorithm>
#include <utility>

#include "shell_reader.hpp"

namespace envhost::policy {
namespace {

constexpr auto none = std::string_view::npos;

bool is_among(char c, std::string_view characters) { return characters.find(c) != none; }

// Whether the unquoted characters of a word make a glob or a choice in braces.
bool expands(std::string_view bare) {
  const std::size_t brace = bare.find('{');
  const std::size_t choice = std::min(bare.find(',', brace), bare.find("..", brace));
  return bare.find_first_of("*?") != none || bare.find(']', bare.find('[')) != none ||
         bare.find('}', choice) != none;
}

}  // namespace

bool ShellReader::take(std::string_view start) {
  const bool is_there = rest_.starts_with(start);
  skip(is_there ? start.size() : 0);
  return is_there;
}

void ShellReader::skip(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }

void ShellReader::skip_blanks() {
  while (take(" ") || take("\t") || take("\\\n")) {
  }
}

bool ShellReader::at_word() const {
  return !rest_.empty() && (!is_among(rest_[0], " \t\n;&|()<>") || rest_.starts_with("<(") ||
                            rest_.starts_with(">("));
}

ShellReader::Token ShellReader::read_word() {
  const std::string_view start = rest_;
  Word word;
  std::string bare;
  while (at_word()) {
    if (take("\\\n")) {
      continue;
    }
    if (take("\\")) {
      word.text += rest_.substr(0, 1);
      skip(1);
    } else if (take("'")) {
      read_single_quoted(word, /*has_escapes=*/false);
    } else if (take("$'")) {
      read_single_quoted(word, /*has_escapes=*/true);
    } else if (take("\"") || take("$\"")) {
      read_double_quoted(word, "\"");
    } else if (take("<(") || take(">(")) {
      descend([this] { read_list(List::in_parentheses); });
      word.text += "$_";
      word.is_known = false;
    } else if (!read_expansion(word, /*is_quoted=*/false)) {
      word.text += rest_[0];
      bare += rest_[0];
      skip(1);
    }
  }
  word.is_known = word.is_known && !expands(bare);
  return {std::move(word), since(start)};
}

void ShellReader::read_single_quoted(Word& word, bool has_escapes) {
  while (!take("'")) {
    if (rest_.empty()) {
      script_.note_uncertainty("a quote is not closed");
      return;
    }
    const bool is_escape = has_escapes && rest_[0] == '\\';
    if (is_escape && rest_.starts_with("\\'")) {
      script_.note_uncertainty("shells differ on where $'...' ends");
    }
    word.is_known = word.is_known && !is_escape;
    word.text += rest_.substr(0, is_escape ? 2 : 1);
    skip(is_escape ? 2 : 1);
  }
}

void ShellReader::read_double_quoted(Word& word, std::string_view closer) {
  while (!rest_.empty()) {
    if (!closer.empty() && take(closer)) {
      return;
    }
    if (take("\\\n") || read_expansion(word, /*is_quoted=*/true)) {
      continue;
    }
    if (rest_[0] == '\\' && rest_.size() > 1 && is_among(rest_[1], "$`\"\\")) {
      skip(1);
    }
    word.text += rest_[0];
    skip(1);
  }
  if (!closer.empty()) {
    script_.note_uncertainty("a quote is not closed");
  }
}

bool ShellReader::read_expansion(Word& word, bool is_quoted) {
  if (take("`")) {
    read_backticks(is_quoted);
  } else if (take("$((")) {
    descend([&] { read_enclosed('(', ')', is_quoted); });
    if (!take(")")) {
      script_.note_uncertainty("$(( does not begin arithmetic; write $( (");
      descend([this] { read_list(List::in_parentheses); });
    }
  } else if (take("$(")) {
    // The outer line's here-documents begin after that line, not inside the substitution.
    std::vector<HereDocument> outer = std::exchange(pending_documents_, {});
    descend([this] { read_list(List::in_parentheses); });
    pending_documents_ = std::move(outer);
  } else if (take("${")) {
    descend([&] { read_enclosed('\0', '}', is_quoted); });
  } else if (take("$")) {
    word.text += take("$") ? "$$" : "$";
    word.is_known = word.is_known && (rest_.empty() || is_among(rest_[0], " \t\n\"/")) &&
                    !word.text.ends_with("$$");
    return true;
  } else {
    return false;
  }
  word.text += "$_";
  word.is_known = false;
  return true;
}

void ShellReader::read_backticks(bool is_quoted) {
  std::string inner;
  while (!take("`")) {
    if (rest_.empty()) {
      script_.note_uncertainty("a backtick is not closed");
      break;
    }
    if (rest_[0] == '\\' && rest_.size() > 1 && is_among(rest_[1], is_quoted ? "$`\\\"" : "$`\\")) {
      skip(1);
    }
    inner += rest_[0];
    skip(1);
  }
  descend([&] { ShellReader{inner, depth_, script_}.read_list(List::whole_text); });
}

// Reads arithmetic or ${...}, which run nothing but the substitutions inside them.
void ShellReader::read_enclosed(char opener, char closer, bool is_quoted) {
  Word unused;
  for (std::size_t open = 1; open > 0;) {
    if (rest_.empty()) {
      script_.note_uncertainty("an expansion is not closed");
      return;
    }
    if (take("\\")) {
      skip(1);
    } else if (take("\"")) {
      read_double_quoted(unused, "\"");
    } else if (!is_quoted && closer == '}' && take("'")) {
      read_single_quoted(unused, /*has_escapes=*/false);
    } else if (!is_quoted && closer == '}' && (take("<(") || take(">("))) {
      descend([this] { read_list(List::in_parentheses); });
    } else if (!read_expansion(unused, is_quoted)) {
      open += rest_[0] == opener ? 1 : 0;
      open -= rest_[0] == closer ? 1 : 0;
      skip(1);
    }
  }
}

}  // namespace envhost::policy
