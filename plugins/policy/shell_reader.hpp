// Finds the simple commands in shell text, without running or expanding any of it.
//
// Shells differ, and an expansion can yield any word, so the list cannot always be complete. The
// parser never fails: it returns the commands that it found, and notes why there may be more.
// allow_commands refuses such text, while deny_commands checks only what was found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace envhost::policy {

// The limit for substitutions, subshells, shells and wrappers together.
inline constexpr int deepest_nesting = 16;

struct Word {
  std::string text;      // without quotes; a substitution stands as $_
  bool is_known = true;  // the shell would expand nothing in it
};

using Command = std::vector<Word>;

struct ParsedScript {
  std::vector<Command> commands;           // without assignments and redirections; none is empty
  std::optional<std::string> uncertainty;  // why there may be more commands

  void note_uncertainty(std::string_view why) {
    if (!uncertainty) {
      uncertainty = why;
    }
  }
};

ParsedScript read_shell_text(std::string_view text, int depth = 0);

// shell_commands.cpp has the grammar, and shell_words.cpp the quoting.
class ShellReader {
 public:
  ShellReader(std::string_view text, int depth, ParsedScript& script)
      : rest_{text}, depth_{depth}, script_{script} {}

  enum class List : std::uint8_t { whole_text, in_parentheses, array };
  void read_list(List kind);

 private:
  struct Token {
    Word word;
    std::string_view source;
  };

  struct HereDocument {
    std::string delimiter;
    bool expands;
    bool strips_tabs;
  };

  class CommandBuilder;

  bool take(std::string_view start);
  void skip(std::size_t count);
  void skip_blanks();
  [[nodiscard]] bool at_word() const;
  // The text consumed since `rest_` was equal to `start`.
  [[nodiscard]] std::string_view since(std::string_view start) const {
    return start.substr(0, start.size() - rest_.size());
  }
  // Runs `read` one level down, unless that is too deep.
  void descend(const auto& read) {
    if (depth_ >= deepest_nesting) {
      script_.note_uncertainty("it is nested too deeply");
      return;
    }
    ++depth_;
    read();
    --depth_;
  }

  bool read_redirection();
  void read_here_documents();
  void read_parenthesis(CommandBuilder& builder);

  Token read_word();
  void read_single_quoted(Word& word, bool has_escapes);
  // Reads up to `closer`, or to the end of the text if `closer` is empty.
  void read_double_quoted(Word& word, std::string_view closer);
  bool read_expansion(Word& word, bool is_quoted);
  void read_backticks(bool is_quoted);
  void read_enclosed(char opener, char closer, bool is_quoted);

  std::string_view rest_;
  int depth_;
  ParsedScript& script_;
  std::vector<HereDocument> pending_documents_;
  bool met_unclosed_document_ = false;
};

}  // namespace envhost::policy
