// The outgoing half of a stream, shared by all of its calls.
#pragma once

#include <sys/uio.h>

#include <envhost/fd.hpp>
#include <mutex>

#include "wire/frame.hpp"
#include "wire/wide_buffers.hpp"

namespace envhost::guest {

class FrameWriter {
 public:
  explicit FrameWriter(Fd output) : output_{std::move(output)} {
    widen_socket(output_.get());
    write_all(output_.get(), wire::greeting);
  }

  // A lost stream shows on the reading side, which then cancels every call.
  void send(const wire::Frame& frame) noexcept {
    try {
      std::string header = wire::header_of(frame);
      const std::array parts{iovec{header.data(), header.size()},
                             iovec{const_cast<char*>(frame.payload.data()), frame.payload.size()}};
      const std::lock_guard lock{mutex_};
      auto written = static_cast<std::size_t>(
          std::max<ssize_t>(0, ::writev(output_.get(), parts.data(), parts.size())));
      for (const std::string_view part : {std::string_view{header}, frame.payload}) {
        const std::size_t done = std::min(written, part.size());
        written -= done;
        write_all(output_.get(), part.substr(done));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

 private:
  Fd output_;
  std::mutex mutex_;
};

}  // namespace envhost::guest
