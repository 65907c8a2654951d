// Keeps a restore and other changes to the workspace apart.
#pragma once

#include <condition_variable>
#include <envhost/call.hpp>
#include <mutex>

namespace envhost::checkpoint {

class ChangeGate {
 public:
  enum class Work : std::uint8_t { command, other_change, restore };

  // Waits while a restore runs. A restore waits for short changes, and refuses beside a command.
  class Pass {
   public:
    Pass(ChangeGate& gate, Work work, const Call& call) : gate_{gate}, work_{work} {
      std::unique_lock lock{gate_.mutex_};
      while (gate_.count(Work::restore) > 0) {
        gate_.wait(lock, call);
      }
      beside_commands_ = gate_.count(Work::command) > 0;
      ++gate_.count(work_);
      try {
        if (work_ == Work::restore) {
          gate_.wait_until_alone(lock, call);
        }
      } catch (...) {
        leave();
        throw;
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() {
      const std::lock_guard lock{gate_.mutex_};
      leave();
    }

    [[nodiscard]] bool beside_commands() const { return beside_commands_; }

   private:
    void leave() {
      --gate_.count(work_);
      gate_.changed_.notify_all();
    }

    ChangeGate& gate_;
    Work work_;
    bool beside_commands_ = false;
  };

 private:
  int& count(Work work) { return counts_.at(static_cast<std::size_t>(work)); }

  void wait(std::unique_lock<std::mutex>& lock, const Call& call) {
    changed_.wait_for(lock, std::chrono::milliseconds{50});
    call.throw_if_cancelled();
  }

  void wait_until_alone(std::unique_lock<std::mutex>& lock, const Call& call) {
    if (count(Work::command) > 0) {
      throw Error{Code::busy,
                  "a command is still running; wait for it or cancel it, then try again"};
    }
    for (const Deadline deadline = after_ms(10'000); count(Work::other_change) > 0;
         wait(lock, call)) {
      if (Clock::now() > deadline) {
        throw Error{Code::busy, "another call is still changing the workspace; try again after it"};
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<int, 3> counts_{};
};

}  // namespace envhost::checkpoint
