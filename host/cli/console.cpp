#include "host/cli/console.hpp"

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

}  // namespace envhost::host::cli
