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

}  // namespace envhost::host::cli
