// The engine finishes a create whose client has died, and until then denies that the container
// exists. A mark on disk tells the next server to wait for it.
#pragma once

#include <envhost/call.hpp>
#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::docker {

class PendingCreate {
 public:
  // With no folder, nothing is marked.
  explicit PendingCreate(const std::filesystem::path& folder)
      : mark_{folder.empty() ? folder : folder / "creating"} {}

  // The file is empty, so that a full disk takes it too.
  void begin() const {
    std::error_code ignored;
    std::filesystem::create_directories(mark_.parent_path(), ignored);
    const Fd made{::open(mark_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  }

  void end() const { ::unlink(mark_.c_str()); }

  // The folder stays when the mark goes.
  [[nodiscard]] bool has_ever_begun() const {
    return ::access(mark_.parent_path().c_str(), F_OK) == 0;
  }

  // Repeats `look` while a create that got no answer may still bring what it looks for.
  template <class Look>
  auto await(const Call& call, Look look) const {
    constexpr std::int64_t patience_ms = 10'000;
    auto found = look();
    if (::access(mark_.c_str(), F_OK) == 0) {
      for (const Deadline deadline = after_ms(patience_ms); !found && Clock::now() < deadline;) {
        wait_for(call.cancel_fd, POLLIN, after_ms(100));
        call.throw_if_cancelled();
        found = look();
      }
      end();
    }
    return found;
  }

 private:
  std::filesystem::path mark_;
};

}  // namespace envhost::docker
