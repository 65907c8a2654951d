// The packets that carry a guest stream over a process's standard input and output, where bytes
// may be lost, repeated or reordered on the way.
#pragma once

#include <cstdint>
#include <envhost/limits.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::wire {

inline constexpr std::size_t max_packet_bytes = 256 * limits::kib;
// How far either end may run ahead of what the other is known to have.
inline constexpr std::size_t relay_window = 8 * limits::mib;

struct Packet {
  std::uint64_t offset = 0;  // of `bytes`, in the sender's stream
  // Only the host fills in these three.
  std::uint64_t ack = 0;    // how much of the relay's stream it has
  std::uint64_t epoch = 0;  // a higher one asks for the nonce's marker, and all from `ack` again
  std::uint64_t nonce = 0;
  std::string_view bytes{};
};

std::string encode(const Packet& packet);
std::string marker_of(std::uint64_t nonce);

class PacketReader {
 public:
  void feed(std::string_view bytes);
  // Its bytes last until the next feed. Throws at a wrong size or checksum.
  std::optional<Packet> next();
  // Drops everything up to the marker's end. False if that has not come yet.
  bool skip_past(std::string_view marker);
  [[nodiscard]] bool is_empty() const { return taken_ == buffer_.size(); }

 private:
  std::string buffer_;
  std::size_t taken_ = 0;
};

}  // namespace envhost::wire
