// Places on the machine that runs the tests.
#pragma once

#include <string>

namespace envhost::test {

// Found from the test program's own path, so that no object file depends on the checkout's.
std::string program_dir();
std::string guest_dir();

// Where tests make their workspaces. A Compose service mounts both before any test begins.
std::string workspaces_on_disk();
std::string workspaces_in_memory();

// Removed with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent = "");  // by default the system's
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace envhost::test
