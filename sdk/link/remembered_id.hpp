// A file that remembers the id of a sandbox or pod for the next envhost.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::link {

class RememberedId {
 public:
  explicit RememberedId(std::filesystem::path path) : path_{std::move(path)} {}

  // Hold this lock from read() to write(), so that two processes do not both create a sandbox.
  [[nodiscard]] Fd lock(int cancel_fd) const;
  // Empty if no id is stored.
  [[nodiscard]] std::string read() const;
  void write(const std::string& id) const;

 private:
  std::filesystem::path path_;
};

}  // namespace envhost::link
