#pragma once

#include <condition_variable>
#include <mutex>

#include "host/cli/console.hpp"

namespace envhost::host::cli {

// Passes output on, and keeps the terminal's last line. That names a step better than the keys do:
// it has what was completed or recalled, and never a password.
class Screen final : public Sink {
 public:
  void write(Channel channel, std::string_view bytes) override {
    output_.write(channel, bytes);
    const std::lock_guard lock{mutex_};
    for (const char byte : bytes) {
      draw(byte);
    }
    written_.notify_all();
  }

  // Waits briefly for the line to end with what was typed last.
  std::string line_ending_with(std::string_view typed) {
    std::unique_lock lock{mutex_};
    written_.wait_for(lock, std::chrono::milliseconds{100},
                      [&] { return line_.substr(0, column_).ends_with(typed); });
    std::string line = line_.substr(0, line_.find_last_not_of(' ') + 1);
    for (const std::string_view prompt_end : {"$ ", "# "}) {
      if (const std::size_t at = line.find(prompt_end); at != std::string::npos) {
        line.erase(0, at + prompt_end.size());
        break;
      }
    }
    utf8::repair(line);
    return line.empty() ? "(a line of input)" : line;
  }

 private:
  // Knows the few control sequences with which shells edit a line.
  void draw(char byte) {
    constexpr std::size_t longest = 1000;
    if (byte == '\x1B' || !sequence_.empty()) {
      sequence_ += byte;
      const bool is_title = sequence_.starts_with("\x1B]");
      const bool has_ended = is_title ? byte == '\a' || sequence_.ends_with("\x1B\\")
                                      : sequence_.size() > 1 && byte >= '@' && sequence_ != "\x1B[";
      if (has_ended && !is_title && byte == 'K') {
        line_.resize(column_);
      } else if (has_ended && !is_title && byte == 'P') {
        line_.erase(column_, std::max(1UL, std::strtoul(&sequence_[2], nullptr, 10)));
      } else if (has_ended && !is_title && byte == 'C') {
        column_ = std::min(column_ + 1, line_.size());
      }
      sequence_.resize(has_ended || sequence_.size() > longest ? 0 : sequence_.size());
    } else if (byte == '\n' || byte == '\r') {
      line_.resize(byte == '\n' ? 0 : line_.size());
      column_ = 0;
    } else if (byte == '\b') {
      column_ -= column_ > 0 ? 1 : 0;
    } else if (static_cast<unsigned char>(byte) >= ' ' && column_ < longest) {
      line_.replace(column_++, 1, 1, byte);
    }
  }

  StandardStreams output_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::string line_;
  std::size_t column_ = 0;
  std::string sequence_;
};

}  // namespace envhost::host::cli
