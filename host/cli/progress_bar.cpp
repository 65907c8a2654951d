#include "host/cli/progress_bar.hpp"

#include <sys/ioctl.h>

#include "host/core/folders.hpp"
#include "host/core/printable.hpp"

namespace envhost::host::cli {
namespace {

constexpr std::string_view clear_line = "\r\x1B[K";

std::string line_of(const Progress& progress) {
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
void show(std::string_view text) { std::ignore = ::write(STDERR_FILENO, text.data(), text.size()); }

}  // namespace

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
    const std::string line = line_of(progress);
    show(std::string{clear_line}.append(
        utf8::without_partial_end(std::string_view{line}.substr(0, terminal_columns() - 1))));
    drawn_ = true;
    next_drawing_ = Clock::now() + std::chrono::milliseconds{100};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an event of some other kind
  }
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) {
    show(clear_line);
  }
}

}  // namespace envhost::host::cli
