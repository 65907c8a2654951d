// One end of a byte stream that outlives the connections which carry it. This class does no I/O.
//
// A guest's frames need a stream that loses nothing, but a Kubernetes exec can break at any byte,
// and E2B drops output while nobody listens and may deliver a request twice or out of order. So the
// bytes travel in packets with an offset, a checksum, and the count of bytes that their sender has
// received. Each end keeps what it wrote until the other has confirmed it, and drops repeats. There
// are two ways to recover:
//
// - Where both ends see a new connection, as with an exec, both call begin_carrier(). Each then
//   sends again all that is unconfirmed.
// - Where output has gaps that its sender knows nothing of, as with E2B, the receiver rewinds. It
//   sends a higher epoch and a random nonce, and skips its input up to that nonce's marker. The
//   sender prints the marker, and then all that is unconfirmed. File contents cannot imitate the
//   marker, since the nonce is chosen after they were sent.
#pragma once

#include <cstdint>
#include <envhost/limits.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace envhost::wire {

inline constexpr std::size_t max_packet_bytes = 256 * limits::kib;
// How far an end may run ahead of what the other has confirmed.
inline constexpr std::size_t stream_window = 8 * limits::mib;
// What `envhost-guest resume` exits with if there is no such relay. It changes with the protocol,
// so that it also tells a guest of another release.
inline constexpr int exit_no_relay = 77;

struct Packet {
  std::uint64_t offset = 0;  // of `bytes`, in the sender's stream
  std::uint64_t ack = 0;     // how many bytes the sender has received
  std::uint32_t epoch = 0;
  std::uint64_t nonce = 0;
  bool is_ping = false;  // the receiver answers at once
  bool is_last = false;  // the sender's stream ends after `bytes`
  std::string_view bytes{};
};

std::string encode(const Packet& packet);

class PacketReader {
 public:
  void feed(std::string_view bytes);
  // The packet's bytes last until the next feed. Throws at a wrong size or checksum.
  std::optional<Packet> next();
  // Drops everything up to the marker's end. Returns false if the marker has not come yet.
  bool skip_past(std::string_view marker);
  [[nodiscard]] bool is_empty() const { return taken_ == buffer_.size(); }

 private:
  std::string buffer_;
  std::size_t taken_ = 0;
};

// Not safe from two threads.
class ResumableStream {
 public:
  enum class Input : std::uint8_t {
    whole_packets,  // in any order, and any number of times
    with_gaps,      // bytes come in order, but any of them may be missing
  };

  explicit ResumableStream(Input input = Input::whole_packets) : input_{input} {}

  void write(std::string_view bytes) { kept_ += bytes; }
  // Ends the stream, after all that was written.
  void end() { is_ending_ = true; }
  [[nodiscard]] bool has_room() const { return kept_.size() < stream_window; }
  [[nodiscard]] std::size_t unsent_bytes() const { return kept_from_ + kept_.size() - sent_; }

  // For a carrier that takes whole packets. One with no news is a sign of life.
  [[nodiscard]] bool has_news() const;
  std::string next_packet(std::size_t most_bytes = max_packet_bytes);

  // For a carrier that takes bytes: what to send next, which is empty if there is no news.
  std::string_view output();
  void mark_sent(std::size_t count) { output_.erase(0, count); }
  [[nodiscard]] bool has_sent_end() const { return has_queued_end_ && output_.empty(); }

  // Takes the carrier's bytes, and returns what is new of the other end's stream. Throws if that
  // end breaks the rules.
  std::string receive(std::string_view bytes);
  [[nodiscard]] bool other_has_ended() const { return others_end_ == received_; }

  void begin_carrier();
  // Has the other end answer, so that a carrier which is dead shows by its silence.
  void ping() { owes_ping_ = true; }
  // Gives back the memory of the last large transfer. Thousands of streams may be idle at once.
  void shrink();

  // For input with gaps. Call it once the input is being heard again after a break.
  void rewind();
  // For input with gaps. Call it after a long silence, since the rest of a packet may be lost.
  // Returns how many silences in a row have passed while a marker was due.
  int note_silence();

 private:
  [[nodiscard]] std::size_t sendable_bytes() const;
  std::optional<Packet> next_received();
  void take_ack(const Packet& packet);
  void take_bytes(const Packet& packet, std::string& fresh);
  void resend(std::string first);

  Input input_;

  std::string kept_;  // written, and not yet confirmed
  std::uint64_t kept_from_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t most_sent_ = 0;
  std::string output_;
  bool owes_packet_ = false;
  bool owes_ping_ = false;
  bool is_ending_ = false;
  bool has_queued_end_ = false;
  std::uint32_t others_epoch_ = 0;

  PacketReader reader_;
  std::uint64_t received_ = 0;
  std::uint64_t acked_ = 0;
  std::map<std::uint64_t, std::string> early_;  // by offset: what overtook a missing packet
  std::size_t early_bytes_ = 0;
  std::optional<std::uint64_t> others_end_;
  std::uint32_t epoch_ = 0;
  std::uint64_t nonce_ = 0;
  bool awaits_marker_ = false;
  int silences_ = 0;
};

}  // namespace envhost::wire
