// Kubeconfigs, templates, certificates and tokens, which are read whole.
#pragma once

#include <envhost/fd.hpp>
#include <envhost/limits.hpp>

namespace envhost::kubernetes {

// `what` goes before the path in a message, like "the token file ".
inline std::string read_small_file(const std::string& path, const std::string& what = "") {
  constexpr std::size_t most = 16 * limits::mib;
  const std::string attempt = "cannot read " + what + in_quotes(path);
  const Fd file = Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), attempt);
  std::string bytes = read_all(file.get(), most, attempt);
  if (bytes.size() > most) {
    throw Error{Code::too_large, attempt + ": it is over 16 MiB"};
  }
  return bytes;
}

}  // namespace envhost::kubernetes
