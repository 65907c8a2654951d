// Steps as the records that apply_to_workspace takes.
#pragma once

#include <envhost/tree_record.hpp>

#include "history/tree_diff.hpp"

namespace envhost::checkpoint {

// Reads each file from the store only when the stream has room for it.
class StepSource final : public Source {
 public:
  StepSource(ObjectDatabase& objects, std::span<const Step> steps)
      : objects_{objects}, steps_{steps} {}

  std::size_t read(std::span<char> buffer) override {
    if (sent_ == bytes_.size()) {
      bytes_.clear();
      sent_ = 0;
      for (; !steps_.empty() && bytes_.size() < buffer.size(); steps_ = steps_.subspan(1)) {
        const Step& step = steps_.front();
        TreeRecord record{step.path, step.to.state};
        if (record.state.has_content()) {
          record.content = objects_.read(step.to.id).content;
        }
        encode(record, bytes_);
      }
    }
    const std::size_t count = bytes_.copy(buffer.data(), buffer.size(), sent_);
    sent_ += count;
    return count;
  }

 private:
  ObjectDatabase& objects_;
  std::span<const Step> steps_;
  std::string bytes_;
  std::size_t sent_ = 0;
};

}  // namespace envhost::checkpoint
