// Decides which items of a long list belong to the page that was asked for.
#pragma once

#include <envhost/operations/folders.hpp>

namespace envhost::guest {

class Paginator {
 public:
  Paginator(const ListPage& page, std::int64_t byte_limit)
      : to_skip_{page.offset}, items_left_{page.limit}, bytes_left_{byte_limit} {}

  // `bytes` is about what the item takes in the result.
  bool takes(std::size_t bytes) {
    if (to_skip_ > 0) {
      --to_skip_;
      return false;
    }
    has_more_ = has_more_ || items_left_ == 0 || bytes_left_ <= 0;
    --items_left_;
    bytes_left_ -= static_cast<std::int64_t>(bytes);
    return !has_more_;
  }

  [[nodiscard]] bool has_more() const { return has_more_; }

 private:
  std::int64_t to_skip_;
  std::int64_t items_left_;
  std::int64_t bytes_left_;
  bool has_more_ = false;
};

}  // namespace envhost::guest
