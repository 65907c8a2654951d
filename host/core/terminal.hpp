// Turns a program's output into the text that a terminal would show.
//
// A terminal library such as libvterm has a fixed width, so it would wrap long lines and turn tabs
// into spaces. This screen has no right edge, and leaves plain text exactly as it is. It follows
// the sequences that move the cursor or erase (ECMA-48), and drops all others, such as colours.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace envhost::host {

class Terminal {
 public:
  // `text` is whole UTF-8 characters. A control sequence may be split between two calls.
  void write(std::string_view text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string cursor_line() const;
  [[nodiscard]] std::string before_cursor() const;
  // Whether a line was overwritten in a way that suggests a stray carriage return.
  [[nodiscard]] bool may_hide_text() const;
  // Keeps only the cursor's line, and no more than `longest` characters of it.
  void forget_other_lines(std::size_t longest);

 private:
  enum class State : std::uint8_t { text, escape, control_sequence, control_string };

  void take(char32_t character);
  void take_text(char32_t character);
  std::size_t spend_blanks(std::size_t wanted);
  void take_escape(char32_t character);
  void run_control_sequence(char32_t final);
  void erase_in_line(std::size_t mode);
  void go_to_row(std::size_t row);
  void start_frame();
  void clear_frame();
  std::u32string& line() { return lines_[row_]; }

  std::vector<std::u32string> lines_{1};
  std::size_t row_ = 0;
  std::size_t column_ = 0;
  std::pair<std::size_t, std::size_t> saved_cursor_;
  // A program that takes over the screen draws from this row down. What came before stays.
  std::size_t frame_top_ = std::string::npos;
  std::size_t blanks_ = 0;   // how many the cursor's jumps have asked for
  std::size_t redraws_ = 0;  // of the present line
  std::size_t drawn_ = 0;    // the column after the character written last
  bool may_hide_text_ = false;
  State state_ = State::text;
  std::string parameters_;
};

struct Rendered {
  std::string text;
  bool may_hide_text = false;
};

// What a terminal would show of the whole output.
Rendered rendered(std::string_view output);

}  // namespace envhost::host
