// The outgoing half of a stream, shared by all of its calls.
#pragma once

#include <envhost/fd.hpp>
#include <mutex>

#include "wire/frame.hpp"

namespace envhost::guest {

class FrameWriter {
 public:
  explicit FrameWriter(Fd output) : output_{std::move(output)} {
    write_all(output_.get(), wire::greeting);
  }

  // A lost stream shows on the reading side, which then cancels every call.
  void send(const wire::Frame& frame) noexcept {
    try {
      std::string bytes;
      wire::encode(frame, bytes);
      const std::lock_guard lock{mutex_};
      write_all(output_.get(), bytes);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

 private:
  Fd output_;
  std::mutex mutex_;
};

}  // namespace envhost::guest
