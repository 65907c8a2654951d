#pragma once

#include <zlib.h>

#include <envhost/byte_size.hpp>
#include <envhost/call.hpp>

namespace envhost::host::e2b {

// Unpacks a gzip stream as it is read. One that is cut or damaged throws, and never just ends.
class Gunzip final : public Source {
 public:
  Gunzip(Source& packed, std::int64_t most_bytes) : packed_{packed}, most_bytes_{most_bytes} {
    constexpr int gzip_only = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_only) != Z_OK) {
      throw std::bad_alloc{};
    }
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&stream_); }

  std::size_t read(std::span<char> buffer) override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size()) {
      const int outcome = inflate(&stream_, Z_NO_FLUSH);
      if (outcome == Z_STREAM_END) {
        is_whole_ = true;
        inflateReset(&stream_);  // another member may follow
      } else if (outcome == Z_OK) {
        is_whole_ = false;
      } else if (outcome != Z_BUF_ERROR || !refill()) {
        if (outcome == Z_BUF_ERROR && is_whole_) {
          break;
        }
        throw Error{Code::invalid_argument, "the body is not whole and valid gzip"};
      }
    }
    const std::size_t count = buffer.size() - stream_.avail_out;
    bytes_ += static_cast<std::int64_t>(count);
    if (bytes_ > most_bytes_) {
      throw Error{Code::too_large, "the body unpacks to over " + ByteSize{most_bytes_}.text() +
                                       "; raise [server] max_upload_size"};
    }
    return count;
  }

 private:
  bool refill() {
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(packed_.read(input_));
    return stream_.avail_in > 0;
  }

  Source& packed_;
  std::int64_t most_bytes_;
  std::int64_t bytes_ = 0;
  z_stream stream_{};
  std::array<char, 65536> input_;
  bool is_whole_ = false;
};

}  // namespace envhost::host::e2b
