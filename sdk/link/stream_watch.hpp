// Waits for all of a plugin's idle streams at once, so that none needs a thread or an epoll
// instance of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace envhost::link {

// One stream's place in the watch. The watch's threads end with the last place, so none outlives
// the plugin's code.
class StreamWatch {
 public:
  // Starts disarmed. `on_ready` may block without delaying other streams. It must not throw, nor
  // destroy this object.
  StreamWatch(int fd, std::function<void()> on_ready);
  StreamWatch(const StreamWatch&) = delete;
  StreamWatch& operator=(const StreamWatch&) = delete;
  // Waits for a running `on_ready`.
  ~StreamWatch();

  // Has `on_ready` called once, when the stream is readable. Each is one system call.
  void arm() const;
  // A hang-up is still reported, once.
  void disarm() const;

 private:
  class Shared;

  [[nodiscard]] bool control(int operation, std::uint32_t events) const;

  std::shared_ptr<Shared> shared_;
  int fd_;
  std::function<void()> on_ready_;
  // Events carry this and not an address, since one may be under way while its place goes.
  std::uint64_t id_ = 0;
  int running_ = 0;  // under the shared mutex
};

}  // namespace envhost::link
