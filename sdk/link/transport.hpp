// The byte stream to a guest: all that a backend has to provide.
#pragma once

#include <envhost/fd.hpp>
#include <vector>

namespace envhost::link {

// One thread reads while another writes. Failures are thrown as Error.
class Transport {
 public:
  virtual ~Transport() = default;

  // Turns readable when read has something new.
  [[nodiscard]] virtual int ready_fd() const = 0;
  // Never waits. Empty when nothing has come yet; 0 at the end of the stream.
  virtual std::optional<std::size_t> read(std::span<char> buffer) = 0;
  // True if read has more that ready_fd does not show, as under TLS.
  [[nodiscard]] virtual bool has_buffered() const { return false; }
  virtual void write(std::string_view bytes) = 0;
  // The descriptor that came with the bytes read so far, oldest first. Few streams can carry one.
  virtual Fd take_descriptor() { return {}; }
  // Ends the stream in both directions, which fails any waiting write. Safe from any thread.
  virtual void shut_down() = 0;
};

// How long a guest may take no bytes at all before its stream counts as lost.
inline constexpr std::int64_t stall_ms = 60'000;

class SocketTransport : public Transport {
 public:
  explicit SocketTransport(Fd socket) : socket_{std::move(socket)} {}

  [[nodiscard]] int ready_fd() const override { return socket_.get(); }
  std::optional<std::size_t> read(std::span<char> buffer) override;
  void write(std::string_view bytes) override;
  Fd take_descriptor() override;
  void shut_down() override;

 private:
  Fd socket_;
  std::vector<Fd> received_;
};

}  // namespace envhost::link
