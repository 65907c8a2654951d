#pragma once

#include <sys/random.h>

#include <envhost/error.hpp>
#include <string>

namespace envhost {

// Lower-case hexadecimal digits that nobody can guess; at most 256.
inline std::string random_id(std::size_t digits = 12) {
  std::string id(digits, '\0');
  if (::getrandom(id.data(), id.size(), 0) != static_cast<ssize_t>(id.size())) {
    throw system_failure("cannot get random bytes");
  }
  for (char& digit : id) {
    digit = std::string_view{"0123456789abcdef"}[static_cast<unsigned char>(digit) % 16];
  }
  return id;
}

}  // namespace envhost
