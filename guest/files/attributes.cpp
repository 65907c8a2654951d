#include "guest/files/attributes.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

#include <array>
#include <cstring>
#include <envhost/fd.hpp>
#include <envhost/utf8.hpp>

namespace envhost::guest {
namespace {

constexpr std::size_t most_bytes = 4096;
constexpr std::size_t longest_name = XATTR_NAME_MAX - user_attribute_prefix.size();

// Returns the names of the user attributes, with their prefix. `list` is one of the listxattr
// calls.
std::vector<std::string> user_names(const auto& list) {
  std::array<char, XATTR_LIST_MAX> bytes;
  const ssize_t size = list(bytes.data(), bytes.size());
  std::vector<std::string> names;
  for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(std::strlen(&bytes[at])) + 1) {
    if (const std::string_view name = &bytes[at]; name.starts_with(user_attribute_prefix)) {
      names.emplace_back(name);
    }
  }
  return names;
}

Error attribute_error(const std::string& shown) {
  const int cause = errno;
  const std::string attempt = "cannot set the attributes of " + in_quotes(shown);
  if (cause == ENOTSUP) {
    return {Code::unsupported,
            attempt + ": its file system has no extended attributes; write it without them"};
  }
  if (cause == ENOSPC || cause == E2BIG) {
    return {Code::too_large, attempt + ": its file system has no room for them; give fewer"};
  }
  return system_failure(attempt, cause);
}

}  // namespace

void check_attributes(const StringMap& attributes) {
  std::size_t bytes = 0;
  for (const auto& [name, value] : attributes) {
    if (name.empty() || name.size() > longest_name || name.find('\0') != std::string::npos) {
      throw Error{Code::invalid_argument, "an attribute's name must have 1 to " +
                                              std::to_string(longest_name) +
                                              " bytes and no zero byte"};
    }
    bytes += name.size() + value.size();
  }
  if (bytes > most_bytes) {
    throw Error{Code::too_large, "the attributes' names and values have " + std::to_string(bytes) +
                                     " bytes; the most is " + std::to_string(most_bytes)};
  }
}

void replace_attributes(int file, const StringMap& attributes, const std::string& shown) {
  for (const std::string& name :
       user_names([&](char* bytes, std::size_t size) { return ::flistxattr(file, bytes, size); })) {
    if (::fremovexattr(file, name.c_str()) != 0 && errno != ENODATA) {
      throw attribute_error(shown);
    }
  }
  for (const auto& [name, value] : attributes) {
    const std::string whole = std::string{user_attribute_prefix} + name;
    if (::fsetxattr(file, whole.c_str(), value.data(), value.size(), 0) != 0) {
      throw attribute_error(shown);
    }
  }
}

StringMap read_attributes(int parent, const std::string& name) {
  // The attributes are read by path, so that the file need not be opened.
  const std::string path = path_of_fd(parent) + '/' + name;
  StringMap attributes;
  std::size_t total = 0;
  for (const std::string& whole : user_names([&](char* bytes, std::size_t size) {
         return ::llistxattr(path.c_str(), bytes, size);
       })) {
    std::array<char, most_bytes> bytes;
    const ssize_t size = ::lgetxattr(path.c_str(), whole.c_str(), bytes.data(), bytes.size());
    std::string key = whole.substr(user_attribute_prefix.size());
    if (size < 0 || total + key.size() + static_cast<std::size_t>(size) > most_bytes) {
      continue;
    }
    std::string value{bytes.data(), static_cast<std::size_t>(size)};
    total += key.size() + value.size();
    utf8::repair(key);
    utf8::repair(value);
    attributes.emplace(std::move(key), std::move(value));
  }
  return attributes;
}

}  // namespace envhost::guest
