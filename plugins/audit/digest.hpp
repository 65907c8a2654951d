// What stands for contents in a record: their size and hash.
#pragma once

#include <nettle/sha2.h>

#include <boost/algorithm/hex.hpp>
#include <envhost/call.hpp>

namespace envhost::audit {

class Digest {
 public:
  Digest() { sha256_init(&state_); }
  explicit Digest(std::string_view bytes) : Digest{} { add(bytes); }

  void add(std::string_view bytes) {
    if (!bytes.empty()) {
      sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
      size_ += bytes.size();
    }
  }

  [[nodiscard]] json::object summary() const {
    sha256_ctx state = state_;
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> hash{};
    sha256_digest(&state, hash.size(), hash.data());
    std::string hex;
    boost::algorithm::hex_lower(hash, std::back_inserter(hex));
    return {{"size", size_}, {"sha256", hex}};
  }

 private:
  sha256_ctx state_{};
  std::uint64_t size_ = 0;
};

class DigestingSource final : public Source {
 public:
  explicit DigestingSource(Source& source) : source_{&source} {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = source_->read(buffer);
    digest_.add({buffer.data(), count});
    return count;
  }

  [[nodiscard]] int ready_fd() const override { return source_->ready_fd(); }
  [[nodiscard]] const Digest& digest() const { return digest_; }

 private:
  Source* source_;
  Digest digest_;
};

}  // namespace envhost::audit
