// Those of a fleet's environments that are sandboxes. It ends them when their time is up.
#pragma once

#include "server/e2b_api/sandbox.hpp"

namespace envhost::host::e2b {

using SandboxRef = std::shared_ptr<Sandbox>;

// Safe from many threads.
class Sandboxes {
 public:
  explicit Sandboxes(service::Fleet& fleet);
  Sandboxes(const Sandboxes&) = delete;
  Sandboxes& operator=(const Sandboxes&) = delete;
  ~Sandboxes();

  // Null if there is none.
  SandboxRef find(std::string_view id);
  // Throws not_found.
  SandboxRef at(std::string_view id);
  // Oldest first.
  std::vector<SandboxRef> all();

  // Call when a sandbox may now end sooner than any did before.
  void recheck_lives() const { changed_.raise(); }

 private:
  SandboxRef sandbox_of(const service::Served& served);
  void watch_lives();

  service::Fleet& fleet_;
  std::mutex mutex_;
  std::map<std::string, SandboxRef, std::less<>> known_;
  Flag changed_;
  std::atomic<bool> is_closing_ = false;
  std::thread reaper_;
};

}  // namespace envhost::host::e2b
