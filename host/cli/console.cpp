#include "host/cli/console.hpp"

#include <sys/ioctl.h>

#include <envhost/variable.hpp>

#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

std::size_t width_of(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, utf8::is_continuation));
}

// JSON lets DEL and U+0080 to U+009F through, and terminals obey them.
std::string with_controls_escaped(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string safe;
  safe.reserve(text.size() + 1);
  for (const unsigned char byte : text) {
    const bool upper_control = byte < 0xA0 && safe.ends_with('\xC2');
    if (upper_control) {
      safe.pop_back();
    }
    if (upper_control || byte == 0x7F) {
      safe += {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    } else {
      safe += static_cast<char>(byte);
    }
  }
  return safe;
}

constexpr std::string_view clear_line = "\r\x1B[K";

std::string bar_line(const Progress& progress) {
  constexpr std::size_t cells = 20;
  if (progress.total.value_or(0) == 0) {
    return printable(progress.message) + ' ' + std::to_string(progress.current);
  }
  const auto percent =
      static_cast<std::size_t>(std::min(progress.current, *progress.total) * 100 / *progress.total);
  const std::size_t full = percent * cells / 100;
  return '[' + std::string(full, '#') + std::string(cells - full, ' ') + "] " +
         std::to_string(percent) + "% " + printable(progress.message);
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// A bar that cannot be shown is no reason to fail the call.
void write_bar(std::string_view text) {
  std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

void print(std::string_view bytes) { write_all(STDOUT_FILENO, bytes, "cannot write to stdout"); }

void print_json(const json::object& object, int fd) {
  write_all(fd, with_controls_escaped(to_text(object)) + '\n', "cannot print the result");
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(printable(row[column])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      text += cell;
      text.append(column + 1 < row.size() ? widths[column] - width_of(cell) + 2 : 0, ' ');
    }
    text += '\n';
  }
  print(text);
}

json::object error_object(const Error& error) { return {{"error", to_body(error)}}; }

bool nobody_reads_stdout() { return wait_for(STDOUT_FILENO, 0, after_ms(0)); }

std::string counted(std::int64_t count, std::string_view noun) {
  return std::to_string(count) + ' ' + std::string{noun} + (count == 1 ? "" : "s");
}

std::size_t StandardInput::read(std::span<char> buffer) {
  const std::size_t count = read_some(STDIN_FILENO, buffer);
  widener_.count(STDIN_FILENO, count);
  return count;
}

void StandardStreams::write(Channel channel, std::string_view bytes) {
  if (channel == Channel::data) {
    widener_.count(STDOUT_FILENO, bytes.size());
    print(bytes);
  } else if (channel == Channel::stderr_data) {
    write_all(STDERR_FILENO, bytes, "cannot write to stderr");
  }
}

bool ProgressBar::is_visible() {
  static const bool visible = ::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb";
  return visible;
}

void ProgressBar::write(Channel channel, std::string_view bytes) {
  static const bool stdout_is_terminal = ::isatty(STDOUT_FILENO) != 0;
  if (channel == Channel::event) {
    draw(bytes);
  } else if (rest_ != nullptr && !bytes.empty()) {
    if (channel == Channel::stderr_data || stdout_is_terminal) {
      erase();
      within_line_ = !bytes.ends_with('\n');
    }
    rest_->write(channel, bytes);
  }
}

void ProgressBar::draw(std::string_view event) {
  if (within_line_) {
    return;
  }
  try {
    const auto progress = from_object<Progress>(parse_object(event));
    // The call may go on in silence, or print through a pipe to this same terminal.
    if (progress.total.value_or(0) > 0 && progress.current >= *progress.total) {
      erase();
      return;
    }
    if (Clock::now() < next_drawing_) {
      return;
    }
    const std::string line = bar_line(progress);
    write_bar(std::string{clear_line}.append(
        utf8::without_partial_end(std::string_view{line}.substr(0, terminal_columns() - 1))));
    drawn_ = true;
    next_drawing_ = Clock::now() + std::chrono::milliseconds{100};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an event of some other kind
  }
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) {
    write_bar(clear_line);
  }
}

}  // namespace envhost::host::cli
