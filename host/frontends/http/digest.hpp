#pragma once

#include <nettle/sha2.h>

#include <initializer_list>
#include <string>

namespace envhost::host::http {

// Of the pieces, one after another. Raw bytes.
inline std::string sha256(std::initializer_list<std::string_view> pieces) {
  sha256_ctx context{};
  sha256_init(&context);
  for (const std::string_view piece : pieces) {
    if (!piece.empty()) {
      sha256_update(&context, piece.size(), reinterpret_cast<const std::uint8_t*>(piece.data()));
    }
  }
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&context, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return digest;
}

}  // namespace envhost::host::http
