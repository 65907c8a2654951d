// The audit log. It is opened anew for each record, so that it can be shared and rotated.
//
// A change must be on record before it runs, yet should take only one line. So begin() writes a
// padded line, and complete() overwrites that line with the outcome, or else appends a second one.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>
#include <string>

namespace envhost::audit {

// Lines come without their line break. Each function throws Error if it cannot write.
class LogFile {
 public:
  // Where begin() wrote a line.
  struct PendingLine {
    Fd file;  // closed if the line cannot be rewritten
    off_t offset = 0;
    std::string bytes;
  };

  LogFile(std::filesystem::path path, bool append_only)
      : path_{std::move(path)}, append_only_{append_only} {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  void append(std::string line) const;
  // Pads the line to `width`, if it may be rewritten.
  [[nodiscard]] PendingLine begin(std::string line, std::size_t width) const;
  // Overwrites the begun line if it is still there, and otherwise appends `line`.
  void complete(const PendingLine& pending, std::string line) const;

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
