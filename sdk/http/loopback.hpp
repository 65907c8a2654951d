// Recognises loopback URLs without libcurl, so that a program need not load that library.
#pragma once

#include <arpa/inet.h>

#include <string>
#include <string_view>

namespace envhost::http_client {

// True only for the plain spellings, which no URL parser can take for another machine.
inline bool is_loopback(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    return false;
  }
  std::string_view host = url.substr(url.find("//") + 2);
  host = host.substr(0, host.find('/'));
  if (const std::size_t colon = host.find_last_not_of("0123456789");
      colon != std::string_view::npos && host[colon] == ':') {
    host = host.substr(0, colon);
  }
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") &&
          ::inet_pton(AF_INET, std::string{host}.c_str(), &address) == 1);
}

}  // namespace envhost::http_client
