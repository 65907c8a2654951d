// Sends records in pieces of a useful size. From any thread.
#pragma once

#include <envhost/tree_record.hpp>
#include <mutex>

namespace envhost::guest {

class RecordSender {
 public:
  explicit RecordSender(Sink& sink) : sink_{sink} {}

  void send(const TreeRecord& record) {
    const std::lock_guard lock{mutex_};
    encode(record, unsent_);
    if (unsent_.size() >= 64 * limits::kib) {
      flush();
    }
  }

  void flush() {
    sink_.write(Channel::data, unsent_);
    unsent_.clear();
  }

 private:
  Sink& sink_;
  std::mutex mutex_;
  std::string unsent_;
};

}  // namespace envhost::guest
