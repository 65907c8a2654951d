// What the command line reads and writes.
#pragma once

#include <envhost/call.hpp>

#include "wire/wide_buffers.hpp"

namespace envhost::host::cli {

// Exact bytes, to stdout.
void print(std::string_view bytes);
// One line, with every control character escaped.
void print_json(const json::object& object, int fd = STDOUT_FILENO);
// Aligned columns of printable text.
void print_table(const std::vector<std::vector<std::string>>& rows);

json::object error_object(const Error& error);
bool nobody_reads_stdout();

// "1 file", "2 files"
std::string counted(std::int64_t count, std::string_view noun);

class StandardInput final : public Source {
 public:
  std::size_t read(std::span<char> buffer) override;
  [[nodiscard]] int ready_fd() const override { return STDIN_FILENO; }

 private:
  PipeWidener widener_;
};

// Sends a call's data to stdout and its stderr to stderr, byte for byte.
class StandardStreams final : public Sink {
 public:
  void write(Channel channel, std::string_view bytes) override;

 private:
  PipeWidener widener_;
};

// Shows a slow call's progress events on stderr, and passes the call's other output on.
class ProgressBar final : public Sink {
 public:
  explicit ProgressBar(Sink* rest) : rest_{rest} {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() override { erase(); }

  static bool is_visible();
  void write(Channel channel, std::string_view bytes) override;

 private:
  void draw(std::string_view event);
  void erase();

  Sink* rest_;
  Clock::time_point next_drawing_ = Clock::now() + std::chrono::milliseconds{300};
  bool drawn_ = false;
  bool within_line_ = false;  // drawing now would wipe out the call's own output
};

}  // namespace envhost::host::cli
