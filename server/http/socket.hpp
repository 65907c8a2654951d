// A client's connection, plain or encrypted.
#pragma once

#include <envhost/fd.hpp>
#include <functional>
#include <memory>

namespace envhost::server::http {

// One thread may read while another writes.
class Socket {
 public:
  // The result of a non-blocking try. If both members are 0, the stream has ended.
  struct Outcome {
    std::size_t count = 0;
    short wait_for = 0;
  };

  // Takes a non-blocking descriptor.
  explicit Socket(Fd fd) : fd_{std::move(fd)} {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  virtual ~Socket() = default;

  [[nodiscard]] int fd() const { return fd_.get(); }
  virtual Outcome try_read(std::span<char> buffer);
  virtual Outcome try_write(std::string_view bytes);
  // Whether there is input that the descriptor does not show.
  [[nodiscard]] virtual bool has_buffered() const { return false; }
  virtual void end_output();

  // Both block, and throw an HttpError if time runs out or `cancel_fd` turns readable first.
  std::size_t read(std::span<char> buffer, Deadline deadline, int cancel_fd);
  void write(std::string_view bytes, std::int64_t stall_ms, int cancel_fd);

 private:
  void wait(short events, Deadline deadline, int cancel_fd) const;

  Fd fd_;
};

// Makes a socket of each accepted connection.
using SocketMaker = std::function<std::unique_ptr<Socket>(Fd)>;

// Throws if the files cannot be used.
SocketMaker tls_socket_maker(const std::string& certificate_file, const std::string& key_file);

}  // namespace envhost::server::http
