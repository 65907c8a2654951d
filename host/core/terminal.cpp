#include "host/core/terminal.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

namespace envhost::host {
namespace {

constexpr char32_t escape = 0x1B;
// A few bytes must not be able to make a great deal of blank space.
constexpr std::size_t furthest_jump = 300;
constexpr std::size_t most_blanks = 250'000;

bool is_control(char32_t character) {
  return (character < ' ' && character != '\t' && character != '\n') || character == 0x7F;
}

std::string as_utf8(const std::u32string& text) {
  return boost::locale::conv::utf_to_utf<char>(text);
}

}  // namespace

void Terminal::write(std::string_view text) {
  for (const char32_t character :
       boost::locale::conv::utf_to_utf<char32_t>(text.data(), text.data() + text.size())) {
    take(character);
  }
}

void Terminal::take(char32_t character) {
  // A line break ends any sequence, so that a stray ESC cannot swallow the output after it.
  if (character == escape || character == '\n') {
    state_ = character == escape ? State::escape : State::text;
    parameters_.clear();
    if (character == '\n') {
      take_text(character);
    }
  } else if (state_ == State::text) {
    take_text(character);
  } else if (state_ == State::escape) {
    take_escape(character);
  } else if (state_ == State::control_string) {
    state_ = character == '\a' ? State::text : state_;
  } else if (character >= '@') {
    state_ = State::text;
    run_control_sequence(character);
  } else if (parameters_.size() < 32) {
    parameters_ += static_cast<char>(character);
  }
}

void Terminal::take_text(char32_t character) {
  if (character == '\n') {
    may_hide_text_ = may_hide_text();
    redraws_ = 0;
  }
  character = character == 0 ? U'\u2400' : character;  // such as between the names of find -print0
  if (character == '\n' || character == '\r') {
    go_to_row(row_ + (character == '\n' ? 1 : 0));
    column_ = 0;
  } else if (character == '\b') {
    column_ -= column_ > 0 ? 1 : 0;
  } else if (!is_control(character)) {
    if (column_ > line().size()) {
      const std::size_t furthest = std::max(line().size() + 1, furthest_jump);
      column_ = line().size() + spend_blanks(std::min(column_, furthest) - line().size());
    }
    redraws_ += column_ == 0 && !line().empty() ? 1 : 0;
    drawn_ = column_ + 1;
    line().resize(std::max(line().size(), column_ + 1), ' ');
    line()[column_++] = character;
  }
}

std::size_t Terminal::spend_blanks(std::size_t wanted) {
  blanks_ += wanted;
  return blanks_ <= most_blanks ? wanted : 1;
}

// A progress bar is redrawn many times, and covers what it showed before.
bool Terminal::may_hide_text() const {
  return may_hide_text_ || redraws_ == 1 ||
         (redraws_ > 1 && lines_[row_].find_first_not_of(' ', drawn_) != std::string::npos);
}

void Terminal::take_escape(char32_t character) {
  const bool has_intermediate = !parameters_.empty();
  state_ = State::text;
  if (character < '0') {
    state_ = State::escape;
    parameters_ = static_cast<char>(character);
  } else if (has_intermediate) {
    return;  // such as the choice of a character set
  } else if (character == '[') {
    state_ = State::control_sequence;
  } else if (std::u32string_view{U"]PX^_"}.find(character) != std::u32string_view::npos) {
    state_ = State::control_string;  // such as a window's title, or a link's target
  } else if (character == '7' || character == '8') {
    run_control_sequence(character == '7' ? 's' : 'u');
  } else if (character == 'M') {
    run_control_sequence('A');
  } else if (character == 'c') {
    clear_frame();
  }
}

void Terminal::run_control_sequence(char32_t final) {
  if (parameters_.find_first_not_of("0123456789;") != std::string::npos) {
    return;  // a private mode
  }
  const auto number_at = [&](std::size_t offset) {
    return std::min<std::size_t>(std::strtoul(parameters_.c_str() + offset, nullptr, 10), 9999);
  };
  const std::size_t first = number_at(0);
  const std::size_t count = std::max<std::size_t>(first, 1);
  const std::size_t separator = parameters_.find(';');
  switch (final) {
    case 'A':
    case 'F':
      row_ -= std::min(row_, count);
      column_ = final == 'F' ? 0 : column_;
      break;
    case 'B':
    case 'E':
      go_to_row(std::min(row_ + count, lines_.size()));
      column_ = final == 'E' ? 0 : column_;
      break;
    case 'C':
      column_ += count;
      break;
    case 'D':
      column_ -= std::min(column_, count);
      break;
    case 'G':
      column_ = count - 1;
      break;
    case 'H':
    case 'f':
      column_ = separator == std::string::npos
                    ? 0
                    : std::max<std::size_t>(number_at(separator + 1), 1) - 1;
      [[fallthrough]];
    case 'd':
      start_frame();
      go_to_row(frame_top_ + std::min(count - 1, furthest_jump));
      break;
    case 'J':
      if (first == 0) {
        lines_.resize(row_ + 1);
        erase_in_line(0);
      } else if (first == 2) {
        clear_frame();
      }
      break;
    case 'K':
      erase_in_line(first);
      break;
    case 'P':
      line().erase(std::min(column_, line().size()), count);
      break;
    case 'X':
      for (std::size_t at = column_; at < std::min(column_ + count, line().size()); ++at) {
        line()[at] = ' ';
      }
      break;
    case '@':
      if (column_ < line().size() && line().size() < 10 * furthest_jump) {
        line().insert(column_, spend_blanks(std::min(count, furthest_jump)), ' ');
      }
      break;
    case 's':
      saved_cursor_ = {row_, column_};
      break;
    case 'u':
      row_ = std::min(saved_cursor_.first, lines_.size() - 1);
      column_ = saved_cursor_.second;
      break;
    default:
      break;
  }
}

void Terminal::erase_in_line(std::size_t mode) {
  if (mode == 1 && column_ + 1 < line().size()) {
    std::fill_n(line().begin(), column_ + 1, ' ');
  } else {
    line().resize(mode == 0 ? std::min(column_, line().size()) : 0);
  }
}

void Terminal::go_to_row(std::size_t row) {
  row_ = row;
  lines_.resize(std::max(lines_.size(), row + 1));
}

void Terminal::start_frame() {
  if (frame_top_ >= lines_.size()) {
    frame_top_ = lines_.size() - (lines_.back().empty() ? 1 : 0);
  }
}

void Terminal::clear_frame() {
  start_frame();
  lines_.resize(frame_top_);
  go_to_row(frame_top_);
  column_ = 0;
}

std::string Terminal::text() const {
  std::string all;
  for (const std::u32string& one : lines_) {
    all.append(&one == lines_.data() ? "" : "\n").append(as_utf8(one));
  }
  return all;
}

std::string Terminal::cursor_line() const { return as_utf8(lines_[row_]); }

std::string Terminal::before_cursor() const { return as_utf8(lines_[row_].substr(0, column_)); }

void Terminal::forget_other_lines(std::size_t longest) {
  lines_ = {line().substr(0, longest)};
  row_ = 0;
  blanks_ = 0;
  frame_top_ = std::string::npos;
}

Rendered rendered(std::string_view output) {
  if (std::ranges::none_of(output, [](unsigned char byte) { return is_control(byte); })) {
    return {std::string{output}};
  }
  Terminal terminal;
  terminal.write(output);
  return {terminal.text(), terminal.may_hide_text()};
}

}  // namespace envhost::host
