// Sends records in pieces of a useful size. From any thread.
#pragma once

#include <envhost/tree_record.hpp>
#include <mutex>

namespace envhost::guest {

class RecordSender {
 public:
  explicit RecordSender(Sink& sink) : sink_{sink} {}

  void send(const TreeRecord& record) { send(record, record.content); }

  void send(const TreeRecord& record, std::string_view content) {
    const std::lock_guard lock{mutex_};
    has_sent_change_ = has_sent_change_ || record.payload != Payload::unchanged;
    encode_head(record, content.size(), unsent_);
    if (content.size() >= piece_size) {
      flush();
      sink_.write(Channel::data, content);
    } else if (unsent_.append(content).size() >= piece_size) {
      flush();
    }
  }

  void flush() {
    sink_.write(Channel::data, unsent_);
    unsent_.clear();
  }

  // False if the records only renewed stamps.
  [[nodiscard]] bool has_sent_change() const { return has_sent_change_; }

 private:
  static constexpr std::size_t piece_size = 64 * limits::kib;

  Sink& sink_;
  std::mutex mutex_;
  std::string unsent_;
  bool has_sent_change_ = false;
};

}  // namespace envhost::guest
