#pragma once

#include <unistd.h>

#include <string>

namespace envhost::guest {

// The first file of that name in a PATH's absolute folders that allows `access`. Empty if none.
inline std::string find_program(const std::string& name, const std::string& search_path,
                                int access = X_OK) {
  if (name.find('/') != std::string::npos) {
    return ::access(name.c_str(), access) == 0 ? name : std::string{};
  }
  const std::string folders = search_path + ':';
  for (std::size_t at = 0, end = 0; (end = folders.find(':', at)) != std::string::npos;
       at = end + 1) {
    std::string candidate = folders.substr(at, end - at) + '/' + name;
    if (folders[at] == '/' && ::access(candidate.c_str(), access) == 0) {
      return candidate;
    }
  }
  return {};
}

}  // namespace envhost::guest
