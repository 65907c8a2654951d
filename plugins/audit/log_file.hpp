// The log. It is opened for each record, so it can be shared and rotated, and is closed when idle.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>
#include <string>

namespace envhost::audit {

// Lines come without their line break. Each function throws Error if it cannot write.
class LogFile {
 public:
  // A line that is to be completed.
  struct Place {
    Fd file;  // none if it cannot be rewritten
    off_t offset = 0;
    std::string bytes;
  };

  LogFile(std::filesystem::path path, bool append_only)
      : path_{std::move(path)}, append_only_{append_only} {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  void append(std::string line) const;
  // Pads the line to `width`, if it may be rewritten.
  [[nodiscard]] Place begin(std::string line, std::size_t width) const;
  // In its place if that still holds the line that was begun, and otherwise as a second line.
  void complete(const Place& place, std::string line) const;

 private:
  [[nodiscard]] bool is_regular() const;
  [[nodiscard]] Fd open(bool is_regular) const;
  [[nodiscard]] Error failure(int number) const;
  void write_to_file(const Fd& file, std::string_view bytes) const;
  void write_to_pipe(const Fd& pipe, std::string_view bytes) const;

  std::filesystem::path path_;
  bool append_only_;
};

}  // namespace envhost::audit
