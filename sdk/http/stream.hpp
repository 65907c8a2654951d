// A connection that has left HTTP for another protocol.
#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace envhost::http_client {

// For one thread at a time. Nothing here waits, and a broken connection throws Failure.
class Stream {
 public:
  virtual ~Stream() = default;

  [[nodiscard]] virtual int fd() const = 0;
  // 0 is the end. TLS may hold bytes that poll cannot see, so read until there is nothing.
  virtual std::optional<std::size_t> read(std::span<char> buffer) = 0;
  // How much it took. TLS needs the rest to be offered again unchanged, at the same address.
  virtual std::size_t write(std::string_view bytes) = 0;
};

}  // namespace envhost::http_client
