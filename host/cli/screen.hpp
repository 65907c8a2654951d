#pragma once

#include <condition_variable>
#include <mutex>

#include "host/cli/console.hpp"
#include "host/core/terminal.hpp"

namespace envhost::host::cli {

// Passes output on, and keeps the terminal's last line. That names a step better than the keys do:
// it has what was completed or recalled, and never a password.
class Screen final : public Sink {
 public:
  void write(Channel channel, std::string_view bytes) override {
    output_.write(channel, bytes);
    const std::lock_guard lock{mutex_};
    terminal_.write(decoder_.feed(bytes));
    terminal_.forget_other_lines(1000);
    written_.notify_all();
  }

  // Waits briefly for the line to end with what was typed last.
  std::string line_ending_with(std::string_view typed) {
    std::unique_lock lock{mutex_};
    written_.wait_for(lock, std::chrono::milliseconds{100},
                      [&] { return terminal_.before_cursor().ends_with(typed); });
    std::string line = terminal_.cursor_line();
    line.erase(line.find_last_not_of(' ') + 1);
    for (const std::string_view prompt_end : {"$ ", "# "}) {
      if (const std::size_t at = line.find(prompt_end); at != std::string::npos) {
        line.erase(0, at + prompt_end.size());
        break;
      }
    }
    return line.empty() ? "(a line of input)" : line;
  }

 private:
  StandardStreams output_;
  std::mutex mutex_;
  std::condition_variable written_;
  utf8::Decoder decoder_;
  Terminal terminal_;
};

}  // namespace envhost::host::cli
