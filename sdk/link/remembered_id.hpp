// A file that remembers the id of a sandbox or pod for the next envhost.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::link {

class RememberedId {
 public:
  explicit RememberedId(std::filesystem::path path) : path_{std::move(path)} {}

  // Held from reading to writing, so that two processes do not both create one.
  [[nodiscard]] Fd lock(int cancel_fd) const;
  // Empty if there is none.
  [[nodiscard]] std::string read() const;
  void write(const std::string& id) const;

 private:
  std::filesystem::path path_;
};

}  // namespace envhost::link
