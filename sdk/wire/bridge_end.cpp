#include "wire/bridge_end.hpp"

#include <array>
#include <boost/endian/conversion.hpp>
#include <envhost/error.hpp>
#include <utility>

namespace envhost::wire {
namespace {

constexpr std::size_t head_bytes = 12;
constexpr std::size_t largest_record = 128 * limits::kib;
constexpr std::uint32_t end_mark = 0xffffffff;

Error broke_rules(const std::string& how) {
  return {Code::unavailable, "the other end of the guest's stream " + how};
}

}  // namespace

void BridgeEnd::begin_carrier() {
  input_.clear();
  output_.clear();
  has_met_ = false;
  has_said_end_ = false;
  queue(0, {});
}

void BridgeEnd::beat() {
  owes_record_ = true;
  // Thousands of streams may be idle at once.
  for (std::string* buffer : {&input_, &output_, &kept_}) {
    buffer->shrink_to_fit();
  }
}

std::string_view BridgeEnd::output() {
  if (output_.empty() && has_met_ && !has_said_end_) {
    const std::string_view bytes =
        std::string_view{kept_}.substr(next_to_send_ - kept_from_, largest_record);
    if (!bytes.empty() || owes_record_) {
      queue(static_cast<std::uint32_t>(bytes.size()), bytes);
      next_to_send_ += bytes.size();
    } else if (is_ending_) {
      queue(end_mark, {});
      has_said_end_ = true;
    }
  }
  return output_;
}

void BridgeEnd::queue(std::uint32_t size, std::string_view bytes) {
  std::array<unsigned char, head_bytes> head{};
  boost::endian::store_little_u32(head.data(), size);
  boost::endian::store_little_u64(&head[4], received_);
  output_.append(head.begin(), head.end()).append(bytes);
  told_ = received_;
  owes_record_ = false;
}

void BridgeEnd::receive(std::string_view bytes, std::string& stream) {
  input_ += bytes;
  std::string_view rest = input_;
  while (rest.size() >= head_bytes && !other_has_ended_) {
    const auto* head = reinterpret_cast<const unsigned char*>(rest.data());
    const std::uint32_t size = boost::endian::load_little_u32(head);
    if (size == end_mark) {
      other_has_ended_ = true;
    } else if (size > largest_record) {
      throw broke_rules("sent a record that is too large");
    } else if (rest.size() < head_bytes + size) {
      break;
    } else {
      take_count(boost::endian::load_little_u64(head + 4));
      stream += rest.substr(head_bytes, size);
      received_ += size;
      rest.remove_prefix(head_bytes + size);
    }
  }
  input_.erase(0, other_has_ended_ ? input_.size() : input_.size() - rest.size());
  owes_record_ = owes_record_ || received_ - told_ >= bridge_window / 4;
}

void BridgeEnd::take_count(std::uint64_t count) {
  if (count < kept_from_ || count > next_to_send_) {
    throw broke_rules("miscounted what it has received");
  }
  kept_.erase(0, count - kept_from_);
  kept_from_ = count;
  if (!std::exchange(has_met_, true)) {
    next_to_send_ = count;
  }
}

}  // namespace envhost::wire
