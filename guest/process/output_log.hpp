// The latest output of a background process, addressed by offset from its very first byte.
#pragma once

#include <envhost/operations/processes.hpp>
#include <string>
#include <string_view>

namespace envhost::guest {

class OutputLog {
 public:
  static constexpr std::size_t capacity = 4 * limits::mib;

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t place = end_ % capacity;
      const std::string_view piece = bytes.substr(0, capacity - place);
      ring_.replace(place, piece.size(), piece);
      end_ += piece.size();
      bytes.remove_prefix(piece.size());
    }
  }

  [[nodiscard]] std::size_t begin() const { return end_ - ring_.size(); }
  [[nodiscard]] std::size_t end() const { return end_; }

  // The range must lie between begin() and end().
  [[nodiscard]] std::string read(std::size_t offset, std::size_t size) const {
    std::string bytes = ring_.substr(offset % capacity, size);
    return bytes.append(ring_, 0, size - bytes.size());
  }

 private:
  std::string ring_;
  std::size_t end_ = 0;
};

struct LogReading {
  std::size_t limit;
  bool whole_characters;
  bool more_may_come;
};

// Fills in the output and the offsets from the logs of stdout and stderr.
ProcessOutput::Result read_logs(const std::array<OutputLog, 2>& logs, const ProcessOutput& request,
                                const LogReading& how);

}  // namespace envhost::guest
