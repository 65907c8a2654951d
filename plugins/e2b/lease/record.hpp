// A file that remembers a sandbox's id for the next envhost.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::e2b {

class Record {
 public:
  explicit Record(std::filesystem::path path) : path_{std::move(path)} {}

  // Held from reading to writing, so that two processes do not both create a sandbox.
  [[nodiscard]] Fd lock(int cancel_fd) const;
  // Empty if there is none.
  [[nodiscard]] std::string read() const;
  void write(const std::string& id) const;

 private:
  std::filesystem::path path_;
};

}  // namespace envhost::e2b
