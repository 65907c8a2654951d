#include "wire/frame.hpp"

#include <boost/endian/buffers.hpp>
#include <cstring>
#include <envhost/error.hpp>

namespace envhost::wire {
namespace {

using Word = boost::endian::little_uint32_buf_t;

struct Header {
  Word size;
  Word call;
  Type type;
};
static_assert(sizeof(Header) == 9);

constexpr unsigned has_input_bit = 1;
constexpr unsigned streams_bit = 2;

Error malformed(const std::string& what) {
  return {Code::unavailable, "the guest stream is damaged: " + what};
}

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::string header_of(const Frame& frame) {
  const auto size = static_cast<std::uint32_t>(frame.payload.size());
  return std::string{bytes_of(Header{Word{size}, Word{frame.call}, frame.type})};
}

void encode(const Frame& frame, std::string& bytes) {
  bytes.append(header_of(frame)).append(frame.payload);
}

std::string credit_payload(std::size_t bytes) {
  return std::string{bytes_of(Word{static_cast<std::uint32_t>(bytes)})};
}

std::size_t credit_in(std::string_view payload) {
  Word bytes{};
  if (payload.size() != sizeof bytes) {
    throw malformed("a credit of the wrong size");
  }
  std::memcpy(bytes.data(), payload.data(), sizeof bytes);
  return bytes.value();
}

std::span<char> Decoder::space() {
  // A quiet stream stays small; one that fills its buffer gets room for whole frames.
  constexpr std::size_t smallest = std::size_t{16} * 1024;
  const bool was_full = end_ == buffer_.size();
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (was_full) {
    buffer_.resize(buffer_.empty() ? smallest : 2 * (sizeof(Header) + max_payload));
  }
  return std::span{buffer_}.subspan(end_);
}

std::optional<Frame> Decoder::next() {
  Header header{};
  if (end_ - begin_ < sizeof header) {
    return {};
  }
  std::memcpy(&header, buffer_.data() + begin_, sizeof header);
  const std::size_t size = header.size.value();
  if (size > max_payload || header.type > Type::descriptor) {
    throw malformed("a frame of unknown type or too large");
  }
  if (end_ - begin_ < sizeof header + size) {
    return {};
  }
  const std::string_view payload{buffer_.data() + begin_ + sizeof header, size};
  begin_ += sizeof header + size;
  return Frame{header.type, header.call.value(), payload};
}

std::string encode(const Request& request) {
  std::string bytes;
  bytes.reserve(3 + request.operation.size() + request.context.size() + request.arguments.size());
  bytes += static_cast<char>((request.has_input ? has_input_bit : 0) |
                             (request.streams ? streams_bit : 0));
  bytes.append(request.operation).append(1, '\0');
  bytes.append(request.context).append(1, '\0');
  bytes += request.arguments;
  return bytes;
}

Request decode_request(std::string_view bytes) {
  const std::size_t first = bytes.find('\0', 1);
  const std::size_t second = first == std::string_view::npos ? first : bytes.find('\0', first + 1);
  if (second == std::string_view::npos) {
    throw malformed("a request with a part missing");
  }
  const auto flags = static_cast<unsigned char>(bytes[0]);
  return {.operation = bytes.substr(1, first - 1),
          .context = bytes.substr(first + 1, second - first - 1),
          .arguments = bytes.substr(second + 1),
          .has_input = (flags & has_input_bit) != 0,
          .streams = (flags & streams_bit) != 0};
}

}  // namespace envhost::wire
