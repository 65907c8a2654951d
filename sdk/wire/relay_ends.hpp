// The two ends of a relayed guest stream, without their I/O. Neither is safe from two threads.
//
// Towards the relay each packet arrives whole, but any number of times and in any order. Towards
// the host bytes arrive in order, but any of them may be missing.
#pragma once

#include <map>
#include <set>

#include "wire/relay_packet.hpp"

namespace envhost::wire {

class HostEnd {
 public:
  struct Outgoing {
    std::uint64_t offset;
    std::string packet;
  };

  void write(std::string_view bytes) { unsent_ += bytes; }
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_.size(); }

  [[nodiscard]] bool has_news() const;
  // Without news it is a sign of life. Send it until it has arrived, and then say so.
  Outgoing next_packet();
  void delivered(const Outgoing& outgoing);

  // Takes the relay's output, and returns what is new of the guest's.
  std::string receive(std::string_view output);
  // Call once output is being heard again after a break.
  void rewind();
  // Call when the output has been quiet for long, since the rest of a packet may have been lost.
  // Returns how often in a row that has been so while a marker was due.
  int note_silence();

 private:
  [[nodiscard]] bool has_room() const;

  std::string unsent_;
  std::uint64_t sent_ = 0;
  std::multiset<std::uint64_t> under_way_;

  PacketReader reader_;
  std::uint64_t received_ = 0;
  std::uint64_t acked_ = 0;
  std::uint64_t epoch_ = 0;
  std::uint64_t told_epoch_ = 0;
  std::uint64_t nonce_ = 0;
  bool awaits_marker_ = false;
  int silences_ = 0;
};

class RelayEnd {
 public:
  // Takes the host's packets, and returns what is new for the guest. Throws if they break the
  // rules.
  std::string receive(std::string_view input);

  // For the guest's output, which is kept until the host has it.
  [[nodiscard]] bool has_room() const { return kept_.size() < relay_window; }
  void write(std::string_view bytes) { kept_ += bytes; }

  // What to print next; empty if there is nothing.
  std::string_view output();
  void printed(std::size_t count) { output_.erase(0, count); }

 private:
  void take_ack(const Packet& packet);

  PacketReader reader_;
  std::uint64_t received_ = 0;
  std::map<std::uint64_t, std::string> early_;
  std::size_t early_bytes_ = 0;

  std::string kept_;
  std::uint64_t kept_from_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t epoch_ = 0;
  std::string output_;
};

}  // namespace envhost::wire
