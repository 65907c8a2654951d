#include "wire/relay_packet.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <envhost/error.hpp>

namespace envhost::wire {
namespace {

using Word = boost::endian::little_uint32_buf_t;
using Long = boost::endian::little_uint64_buf_t;

struct Header {
  Word checksum;  // of all that follows it
  Word size;
  Long offset;
  Long ack;
  Long epoch;
  Long nonce;
};
static_assert(sizeof(Header) == 40);

std::uint32_t checksum_of(std::string_view packet) {
  packet.remove_prefix(sizeof(Word));
  boost::crc_32_type crc;
  crc.process_bytes(packet.data(), packet.size());
  return crc.checksum();
}

Error damaged() { return {Code::unavailable, "a packet of the guest stream is damaged"}; }

}  // namespace

std::string encode(const Packet& packet) {
  const Header header{Word{0},
                      Word{static_cast<std::uint32_t>(packet.bytes.size())},
                      Long{packet.offset},
                      Long{packet.ack},
                      Long{packet.epoch},
                      Long{packet.nonce}};
  std::string bytes{reinterpret_cast<const char*>(&header), sizeof header};
  bytes += packet.bytes;
  const Word checksum{checksum_of(bytes)};
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  return bytes;
}

std::string marker_of(std::uint64_t nonce) { return "<rewound " + std::to_string(nonce) + '>'; }

void PacketReader::feed(std::string_view bytes) {
  buffer_.erase(0, taken_);
  taken_ = 0;
  buffer_ += bytes;
}

std::optional<Packet> PacketReader::next() {
  const std::string_view rest = std::string_view{buffer_}.substr(taken_);
  Header header{};
  if (rest.size() < sizeof header) {
    return {};
  }
  std::memcpy(&header, rest.data(), sizeof header);
  if (header.size.value() > max_packet_bytes) {
    throw damaged();
  }
  const std::size_t size = sizeof header + header.size.value();
  if (rest.size() < size) {
    return {};
  }
  if (checksum_of(rest.substr(0, size)) != header.checksum.value()) {
    throw damaged();
  }
  taken_ += size;
  return Packet{header.offset.value(), header.ack.value(), header.epoch.value(),
                header.nonce.value(), rest.substr(sizeof header, header.size.value())};
}

bool PacketReader::skip_past(std::string_view marker) {
  const std::size_t found = buffer_.find(marker, taken_);
  if (found != std::string::npos) {
    taken_ = found + marker.size();
    return true;
  }
  // The end may be the marker's start.
  taken_ = std::max(taken_, buffer_.size() - std::min(buffer_.size(), marker.size()));
  return false;
}

}  // namespace envhost::wire
