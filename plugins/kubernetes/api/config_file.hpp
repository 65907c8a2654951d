// Reads kubeconfigs, pod templates, certificates and tokens.
#pragma once

#include <envhost/document.hpp>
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

// Reads YAML or JSON as kubectl does. An empty file is an empty object. Errors name the line.
json::object read_yaml_file(const std::string& path);

}  // namespace envhost::kubernetes
