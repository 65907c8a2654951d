// SHA-256 of bytes that come in pieces. A plugin that includes this links Nettle.
#pragma once

#include <nettle/sha2.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <string>
#include <string_view>

namespace envhost {

class Sha256 {
 public:
  Sha256() { sha256_init(&state_); }

  void add(std::string_view bytes) {
    if (!bytes.empty()) {
      sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
    }
  }

  // The hash of the bytes so far, in lower case. More can be added afterwards.
  [[nodiscard]] std::string hex() const {
    sha256_ctx state = state_;
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> hash{};
    sha256_digest(&state, hash.size(), hash.data());
    std::string digits;
    boost::algorithm::hex_lower(hash, std::back_inserter(digits));
    return digits;
  }

 private:
  sha256_ctx state_{};
};

}  // namespace envhost
