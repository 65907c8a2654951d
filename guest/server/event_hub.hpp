// Carries the guest's events to every stream, and keeps them while there is none.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace envhost::guest {

class EventHub {
 public:
  using Listener = std::function<void(const std::string& event)>;

  void publish(std::string_view type, std::string_view fields) {
    constexpr std::size_t most_kept = 1024;
    std::string event = std::string{type} + '\0' + std::string{fields};
    const std::lock_guard lock{mutex_};
    for (const auto& [owner, listener] : listeners_) {
      listener(event);
    }
    if (listeners_.empty()) {
      unheard_.push_back(std::move(event));
      if (unheard_.size() > most_kept) {
        unheard_.pop_front();
      }
    }
  }

  void subscribe(const void* owner, Listener listener) {
    const std::lock_guard lock{mutex_};
    for (; !unheard_.empty(); unheard_.pop_front()) {
      listener(unheard_.front());
    }
    listeners_[owner] = std::move(listener);
  }

  void unsubscribe(const void* owner) {
    const std::lock_guard lock{mutex_};
    listeners_.erase(owner);
  }

 private:
  std::mutex mutex_;
  std::map<const void*, Listener> listeners_;
  std::deque<std::string> unheard_;
};

}  // namespace envhost::guest
