// Either end of a byte stream that goes on over one carrier after another, without its I/O.
//
// A carrier delivers bytes in order until it breaks. On it go records: a 32-bit size, the 64-bit
// count of bytes that the sender has received, and that many bytes. The first is empty, and its
// count tells the other end where to go on.
#pragma once

#include <cstdint>
#include <envhost/limits.hpp>
#include <string>
#include <string_view>

namespace envhost::wire {

// How far an end may run ahead of what the other is known to have.
inline constexpr std::size_t bridge_window = 2 * limits::mib;
// Each end sends a record at least this often, and takes three missed for a broken carrier.
inline constexpr std::int64_t bridge_beat_ms = 20'000;
// How long the host tries to get a new carrier.
inline constexpr std::int64_t bridge_outage_ms = 120'000;
// What `envhost-guest resume` exits with if there is nothing to resume.
inline constexpr int exit_no_bridge = 76;

class BridgeEnd {
 public:
  // Call for each carrier, the first too.
  void begin_carrier();

  [[nodiscard]] bool has_room() const { return kept_.size() < bridge_window; }
  void write(std::string_view bytes) { kept_ += bytes; }
  // Says so to the other end, after all that was written.
  void end() { is_ending_ = true; }
  // Has a record sent though there is nothing to say.
  void beat();

  // What to put on the carrier next; empty if there is nothing.
  std::string_view output();
  void sent(std::size_t count) { output_.erase(0, count); }

  // Takes the carrier's bytes, and appends the stream's. Throws if they break the rules.
  void receive(std::string_view bytes, std::string& stream);
  [[nodiscard]] bool has_met() const { return has_met_; }
  [[nodiscard]] bool other_has_ended() const { return other_has_ended_; }
  [[nodiscard]] bool has_said_end() const { return has_said_end_ && output_.empty(); }

 private:
  void queue(std::uint32_t size, std::string_view bytes);
  void take_count(std::uint64_t count);

  std::string input_;
  std::string output_;
  std::string kept_;
  std::uint64_t kept_from_ = 0;
  std::uint64_t next_to_send_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t told_ = 0;
  bool has_met_ = false;  // on this carrier
  bool owes_record_ = false;
  bool is_ending_ = false;
  bool has_said_end_ = false;
  bool other_has_ended_ = false;
};

}  // namespace envhost::wire
