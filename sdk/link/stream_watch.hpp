// Waits for all of a plugin's idle streams in one epoll instance, so that none needs its own
// thread. A handler may block, so the shared pool grows whenever no thread is left waiting.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace envhost::link {

// One stream's registration. The threads end with the last one, so none outlives the plugin's code.
class StreamWatch {
 public:
  // Starts disarmed. `on_ready` may block without delaying other streams. It must not throw, nor
  // destroy this object.
  StreamWatch(int fd, std::function<void()> on_ready);
  StreamWatch(const StreamWatch&) = delete;
  StreamWatch& operator=(const StreamWatch&) = delete;
  // Waits for a running `on_ready`.
  ~StreamWatch();

  // Asks for one call of `on_ready` when the stream is readable. It costs one system call.
  void arm() const;
  // A hang-up is still reported, once.
  void disarm() const;

 private:
  class Shared;

  [[nodiscard]] bool control(int operation, std::uint32_t events) const;

  std::shared_ptr<Shared> shared_;
  int fd_;
  std::function<void()> on_ready_;
  // Events carry this id and not an address, since one may arrive after this object is destroyed.
  std::uint64_t id_ = 0;
  int running_ = 0;  // under the shared mutex
};

}  // namespace envhost::link
