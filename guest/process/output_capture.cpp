#include "guest/process/output_capture.hpp"

#include <envhost/base64.hpp>

namespace envhost::guest {

std::array<std::size_t, 2> share_between(std::size_t limit, std::size_t first, std::size_t second) {
  const std::size_t for_first = std::min(first, limit - std::min(second, limit / 2));
  return {for_first, std::min(second, limit - for_first)};
}

void OutputCapture::write(Channel channel, std::string_view bytes) {
  if (live_ != nullptr) {
    live_->write(channel, bytes);
  }
  Stream& stream = channel == Channel::data ? out_ : err_;
  stream.total += bytes.size();
  const std::size_t half = (limit_ + 1) / 2;
  const std::size_t for_head = std::min(bytes.size(), half - stream.head.size());
  stream.head += bytes.substr(0, for_head);
  bytes.remove_prefix(for_head);
  if (bytes.size() >= half) {
    stream.tail = bytes.substr(bytes.size() - half);
    return;
  }
  if (stream.tail.size() >= 2 * half) {
    stream.tail.erase(0, stream.tail.size() - half);
  }
  stream.tail += bytes;
}

std::string OutputCapture::Stream::excerpt(std::size_t size, Encoding encoding) const {
  std::string kept = head + tail;
  if (size == total || size == 0) {
    kept.resize(size);
    return kept;
  }
  std::string_view start = std::string_view{kept}.substr(0, size - (size / 2));
  std::string_view end = std::string_view{kept}.substr(kept.size() - (size / 2));
  if (encoding == Encoding::base64) {
    return std::string{start}.append(end);
  }
  start = utf8::without_partial_end(start);
  end = utf8::without_partial_start(end);
  const std::string left_out = std::to_string(total - start.size() - end.size());
  return std::string{start}.append("\n[... " + left_out + " bytes left out ...]\n").append(end);
}

void OutputCapture::fill(ExecuteCommand::Result& result, Encoding encoding) const {
  const auto [for_out, for_err] = share_between(limit_, out_.total, err_.total);
  result.out = out_.excerpt(for_out, encoding);
  result.err = err_.excerpt(for_err, encoding);
  result.out_bytes = static_cast<std::int64_t>(out_.total);
  result.err_bytes = static_cast<std::int64_t>(err_.total);
  result.truncated = out_.total + err_.total > limit_;
  for (std::string* text : {&result.out, &result.err}) {
    if (encoding == Encoding::base64) {
      *text = base64::encode(*text);
    } else if (utf8::repair(*text)) {
      result.lossy = true;
    }
  }
}

}  // namespace envhost::guest
