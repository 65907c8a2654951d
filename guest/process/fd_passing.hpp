// Passes file descriptors over a Unix socket.
#pragma once

#include <envhost/fd.hpp>
#include <vector>

namespace envhost::guest {

// False if the other end is gone. At most max_passed_fds descriptors.
bool send_with_fds(int socket, std::string_view bytes, std::span<const int> fds);
// Fills all of `bytes`. False at the end of the stream.
bool receive_with_fds(int socket, std::span<char> bytes, std::vector<Fd>& fds);

}  // namespace envhost::guest
