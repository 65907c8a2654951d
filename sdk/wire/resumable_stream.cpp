#include "wire/resumable_stream.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <envhost/error.hpp>
#include <tuple>
#include <utility>

#include "text/random_id.hpp"

namespace envhost::wire {
namespace {

using Word = boost::endian::little_uint32_buf_t;
using Long = boost::endian::little_uint64_buf_t;

struct PacketHeader {
  Word checksum;  // CRC-32 of all that follows it
  Word size;
  Long offset;
  Long ack;
  Long nonce;
  Word epoch;
  Word flags;
};
static_assert(sizeof(PacketHeader) == 40);

constexpr std::uint32_t ping_flag = 1;
constexpr std::uint32_t last_flag = 2;
// A receiver can use nothing of a packet before its end, so those on a byte carrier are smaller.
constexpr std::size_t output_packet_bytes = 64 * limits::kib;

std::uint32_t checksum_of(std::string_view packet) {
  packet.remove_prefix(sizeof(Word));
  boost::crc_32_type crc;
  crc.process_bytes(packet.data(), packet.size());
  return crc.checksum();
}

std::string marker_of(std::uint64_t nonce) { return "<rewound " + std::to_string(nonce) + '>'; }

Error broke_rules(const std::string& how) {
  return {Code::unavailable, "the other end of the guest's stream " + how};
}

}  // namespace

std::string encode(const Packet& packet) {
  const PacketHeader header{
      Word{0},
      Word{static_cast<std::uint32_t>(packet.bytes.size())},
      Long{packet.offset},
      Long{packet.ack},
      Long{packet.nonce},
      Word{packet.epoch},
      Word{(packet.is_ping ? ping_flag : 0) | (packet.is_last ? last_flag : 0)}};
  std::string bytes{reinterpret_cast<const char*>(&header), sizeof header};
  bytes += packet.bytes;
  const Word checksum{checksum_of(bytes)};
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  return bytes;
}

void PacketReader::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

std::optional<Packet> PacketReader::next() {
  const std::string_view rest = std::string_view{buffer_}.substr(taken_);
  PacketHeader header{};
  if (rest.size() < sizeof header) {
    return {};
  }
  std::memcpy(&header, rest.data(), sizeof header);
  if (header.size.value() > max_packet_bytes || header.flags.value() > (ping_flag | last_flag)) {
    throw broke_rules("sent a damaged packet");
  }
  const std::size_t size = sizeof header + header.size.value();
  if (rest.size() < size) {
    return {};
  }
  if (checksum_of(rest.substr(0, size)) != header.checksum.value()) {
    throw broke_rules("sent a damaged packet");
  }
  taken_ += size;
  return Packet{.offset = header.offset.value(),
                .ack = header.ack.value(),
                .epoch = header.epoch.value(),
                .nonce = header.nonce.value(),
                .is_ping = (header.flags.value() & ping_flag) != 0,
                .is_last = (header.flags.value() & last_flag) != 0,
                .bytes = rest.substr(sizeof header, header.size.value())};
}

bool PacketReader::skip_past(std::string_view marker) {
  const std::size_t found = buffer_.find(marker, taken_);
  if (found != std::string::npos) {
    taken_ = found + marker.size();
    return true;
  }
  // The buffer may end with the marker's start.
  taken_ = std::max(taken_, buffer_.size() - std::min(buffer_.size(), marker.size()));
  return false;
}

std::size_t ResumableStream::sendable_bytes() const {
  return kept_from_ + std::min(kept_.size(), stream_window) - sent_;
}

bool ResumableStream::has_news() const {
  return sendable_bytes() > 0 || owes_packet_ || owes_ping_ ||
         received_ - acked_ >= stream_window / 8 ||
         (is_ending_ && !has_queued_end_ && unsent_bytes() == 0);
}

std::string ResumableStream::next_packet(std::size_t most_bytes) {
  const std::string_view bytes =
      std::string_view{kept_}.substr(sent_ - kept_from_, std::min(sendable_bytes(), most_bytes));
  has_queued_end_ = is_ending_ && bytes.size() == unsent_bytes();
  const Packet packet{.offset = sent_,
                      .ack = received_,
                      .epoch = epoch_,
                      .nonce = nonce_,
                      .is_ping = std::exchange(owes_ping_, false),
                      .is_last = has_queued_end_,
                      .bytes = bytes};
  sent_ += bytes.size();
  most_sent_ = std::max(most_sent_, sent_);
  acked_ = received_;
  owes_packet_ = false;
  return encode(packet);
}

std::string_view ResumableStream::output() {
  if (output_.empty() && has_news()) {
    output_ = next_packet(output_packet_bytes);
  }
  return output_;
}

std::string ResumableStream::receive(std::string_view bytes) {
  reader_.feed(bytes);
  silences_ = 0;
  awaits_marker_ = awaits_marker_ && !reader_.skip_past(marker_of(nonce_));
  std::string fresh;
  while (const std::optional<Packet> packet = next_received()) {
    take_ack(*packet);
    take_bytes(*packet, fresh);
  }
  return fresh;
}

// In input with gaps, damage or a jump in the offset means that bytes were lost.
std::optional<Packet> ResumableStream::next_received() {
  if (input_ == Input::whole_packets) {
    return reader_.next();
  }
  try {
    const std::optional<Packet> packet = awaits_marker_ ? std::nullopt : reader_.next();
    if (!packet || packet->offset <= received_) {
      return packet;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the rewind mends it
  }
  rewind();
  return {};
}

void ResumableStream::take_ack(const Packet& packet) {
  if (packet.ack > most_sent_) {
    throw broke_rules("confirmed what was never sent");
  }
  if (packet.ack > kept_from_) {
    kept_.erase(0, packet.ack - kept_from_);
    kept_from_ = packet.ack;
    sent_ = std::max(sent_, kept_from_);
  }
  if (packet.epoch > others_epoch_ && input_ == Input::whole_packets) {
    others_epoch_ = packet.epoch;
    resend(marker_of(packet.nonce));
  }
  owes_packet_ = owes_packet_ || packet.is_ping;
}

void ResumableStream::take_bytes(const Packet& packet, std::string& fresh) {
  const auto append_new_part = [&](std::uint64_t offset, std::string_view bytes) {
    bytes.remove_prefix(std::min<std::uint64_t>(received_ - offset, bytes.size()));
    fresh += bytes;
    received_ += bytes.size();
  };
  if (packet.is_last) {
    others_end_ = packet.offset + packet.bytes.size();
  }
  if (packet.offset <= received_) {
    append_new_part(packet.offset, packet.bytes);
  } else if (!packet.bytes.empty() && early_.emplace(packet.offset, packet.bytes).second) {
    early_bytes_ += packet.bytes.size();
  }
  // Each entry costs memory beyond its bytes, so their number is bounded too.
  if (early_bytes_ > stream_window || early_.size() > stream_window / 64) {
    throw broke_rules("ran too far ahead");
  }
  while (!early_.empty() && early_.begin()->first <= received_) {
    const auto next = early_.extract(early_.begin());
    append_new_part(next.key(), next.mapped());
    early_bytes_ -= next.mapped().size();
  }
}

void ResumableStream::resend(std::string first) {
  output_ = std::move(first);
  sent_ = kept_from_;
  has_queued_end_ = false;
  owes_packet_ = true;
}

void ResumableStream::begin_carrier() {
  reader_ = {};
  resend({});
}

void ResumableStream::shrink() {
  if (reader_.is_empty()) {
    std::ignore = std::exchange(reader_, {});
  }
  kept_.shrink_to_fit();
  output_.shrink_to_fit();
}

void ResumableStream::rewind() {
  ++epoch_;
  nonce_ = std::stoull(random_id(16), nullptr, 16);
  awaits_marker_ = true;
  owes_packet_ = true;
}

int ResumableStream::note_silence() {
  silences_ = awaits_marker_ ? silences_ + 1 : 0;
  // With the window full, the lost packet may be the confirmation that this end waits for.
  if (awaits_marker_ || !reader_.is_empty() || !has_room()) {
    rewind();
  }
  return silences_;
}

}  // namespace envhost::wire
