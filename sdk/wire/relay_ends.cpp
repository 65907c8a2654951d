#include "wire/relay_ends.hpp"

#include <envhost/error.hpp>
#include <envhost/random_id.hpp>

namespace envhost::wire {
namespace {

// The host can use nothing of a packet before its end, so these are smaller.
constexpr std::size_t output_packet_bytes = 64 * limits::kib;

Error broke_rules(const std::string& how) {
  return {Code::unavailable, "the host broke the relay's protocol: " + how};
}

}  // namespace

bool HostEnd::has_room() const {
  return under_way_.empty() || sent_ + max_packet_bytes - *under_way_.begin() <= relay_window;
}

bool HostEnd::has_news() const {
  return (!unsent_.empty() && has_room()) || told_epoch_ != epoch_ ||
         received_ - acked_ >= relay_window / 8;
}

HostEnd::Outgoing HostEnd::next_packet() {
  const std::string_view bytes =
      std::string_view{unsent_}.substr(0, has_room() ? max_packet_bytes : 0);
  Outgoing outgoing{sent_, encode(Packet{sent_, received_, epoch_, nonce_, bytes})};
  under_way_.insert(sent_);
  sent_ += bytes.size();
  unsent_.erase(0, bytes.size());
  acked_ = received_;
  told_epoch_ = epoch_;
  return outgoing;
}

void HostEnd::delivered(const Outgoing& outgoing) { under_way_.extract(outgoing.offset); }

std::string HostEnd::receive(std::string_view output) {
  reader_.feed(output);
  awaits_marker_ = awaits_marker_ && !reader_.skip_past(marker_of(nonce_));
  std::string fresh;
  silences_ = 0;
  try {
    while (!awaits_marker_) {
      const std::optional<Packet> packet = reader_.next();
      if (!packet) {
        break;
      }
      if (packet->offset == received_) {
        fresh += packet->bytes;
        received_ += packet->bytes.size();
      } else {
        rewind();
      }
    }
  } catch (const Error&) {
    rewind();
  }
  return fresh;
}

// Nothing is taken until the marker, so every packet that can start this epoch has the same ack.
void HostEnd::rewind() {
  ++epoch_;
  nonce_ = std::stoull(random_id(16), nullptr, 16);
  awaits_marker_ = true;
}

int HostEnd::note_silence() {
  silences_ = awaits_marker_ ? silences_ + 1 : 0;
  if (awaits_marker_ || !reader_.is_empty()) {
    rewind();
  }
  return silences_;
}

std::string RelayEnd::receive(std::string_view input) {
  reader_.feed(input);
  std::string fresh;
  while (const std::optional<Packet> packet = reader_.next()) {
    take_ack(*packet);
    if (packet->offset >= received_ && !packet->bytes.empty() &&
        early_.emplace(packet->offset, packet->bytes).second) {
      early_bytes_ += packet->bytes.size();
    }
    if (early_bytes_ > relay_window) {
      throw broke_rules("it ran too far ahead");
    }
    while (const auto next = early_.extract(received_)) {
      fresh += next.mapped();
      received_ += next.mapped().size();
      early_bytes_ -= next.mapped().size();
    }
  }
  return fresh;
}

void RelayEnd::take_ack(const Packet& packet) {
  if (packet.ack > sent_) {
    throw broke_rules("it confirmed what was never sent");
  }
  if (packet.ack > kept_from_) {
    kept_.erase(0, packet.ack - kept_from_);
    kept_from_ = packet.ack;
  }
  if (packet.epoch > epoch_) {
    epoch_ = packet.epoch;
    sent_ = kept_from_;
    output_ = marker_of(packet.nonce);
  }
}

std::string_view RelayEnd::output() {
  if (output_.empty() && sent_ < kept_from_ + kept_.size()) {
    const std::string_view bytes =
        std::string_view{kept_}.substr(sent_ - kept_from_, output_packet_bytes);
    output_ = encode(Packet{.offset = sent_, .bytes = bytes});
    sent_ += bytes.size();
  }
  return output_;
}

}  // namespace envhost::wire
