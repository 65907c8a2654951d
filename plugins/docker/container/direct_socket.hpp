// A stream to the guest that bypasses the engine, whose two relays cost more than the work does.
//
// The container has a folder of the host's, read-only. The host listens there, and the attaching
// process connects and proves itself with a token. Where that fails, as across Docker Desktop's
// virtual machine, it serves its exec's own streams as usual.
#pragma once

#include <memory>

#include "link/transport.hpp"

namespace envhost::docker {

class DirectSocket {
 public:
  static constexpr std::string_view folder_inside = "/.envhost-sockets";

  // Throws if it cannot listen in that folder.
  explicit DirectSocket(const std::string& folder);
  DirectSocket(const DirectSocket&) = delete;
  DirectSocket& operator=(const DirectSocket&) = delete;
  ~DirectSocket();

  [[nodiscard]] std::string path_inside() const { return std::string{folder_inside} + '/' + name_; }
  [[nodiscard]] const std::string& token() const { return token_; }

  // The direct stream if the process connects, and otherwise `exec`.
  [[nodiscard]] std::unique_ptr<link::Transport> choose(std::unique_ptr<link::Transport> exec,
                                                        int cancel_fd) const;

 private:
  [[nodiscard]] bool proves_itself(int caller) const;

  Fd folder_;
  Fd listener_;
  std::string name_;
  std::string token_;
};

}  // namespace envhost::docker
