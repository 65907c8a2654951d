// The limit on a result's size.
#pragma once

#include <envhost/document.hpp>
#include <envhost/limits.hpp>

namespace envhost::guest {

inline void check_result_size(std::int64_t bytes) {
  if (bytes > limits::message_bytes) {
    throw Error{Code::too_large, "the result is over " +
                                     std::to_string(limits::message_bytes / limits::mib) +
                                     " MiB as JSON; ask for less at a time, or for base64"};
  }
}

}  // namespace envhost::guest
