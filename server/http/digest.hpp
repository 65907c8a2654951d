#pragma once

#include <openssl/evp.h>

#include <envhost/error.hpp>
#include <initializer_list>
#include <memory>
#include <string>

namespace envhost::server::http {

// Returns the raw SHA-256 digest of the pieces, taken one after another.
inline std::string sha256(std::initializer_list<std::string_view> pieces) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
  bool works = context && EVP_DigestInit(context.get(), EVP_sha256()) == 1;
  for (const std::string_view piece : pieces) {
    works = works && EVP_DigestUpdate(context.get(), piece.data(), piece.size()) == 1;
  }
  std::string digest(32, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(digest.data());
  if (!works || EVP_DigestFinal(context.get(), bytes, nullptr) != 1) {
    throw Error{Code::internal, "OpenSSL cannot compute a SHA-256 digest"};
  }
  return digest;
}

}  // namespace envhost::server::http
