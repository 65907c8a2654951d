#include "link/host_screen.hpp"

#include <sys/socket.h>

namespace envhost::link {
namespace {

// Whether the header, in lower case, is like "host: PORT-ID.DOMAIN".
bool names_proxied_port(std::string_view header) {
  constexpr std::size_t id_digits = 20;
  if (!header.starts_with("host: ")) {
    return false;
  }
  const std::string_view host = header.substr(header.find(' ') + 1);
  const std::size_t dash = host.find_first_not_of("0123456789");
  if (dash == 0 || dash == std::string_view::npos || host[dash] != '-') {
    return false;
  }
  const std::string_view rest = host.substr(dash + 1);
  return rest.starts_with("default.") ||
         (rest.find_first_not_of("0123456789abcdef") == id_digits && rest[id_digits] == '.');
}

}  // namespace

std::size_t HostScreen::read(std::span<char> buffer) {
  const std::size_t count = read_some(socket_, buffer);
  for (std::size_t at = 0; at < count && part_ != Part::rest; ++at) {
    take(buffer[at]);
  }
  return count;
}

void HostScreen::take(char letter) {
  constexpr std::size_t most_kept = 64;
  if (letter != '\n') {
    if (part_ == Part::request_line && line_.size() == most_kept) {
      line_.erase(0, most_kept / 2);
    }
    if (line_.size() < most_kept) {
      line_ += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return;
  }
  if (part_ == Part::headers && names_proxied_port(line_)) {
    const std::string text =
        "That host name is for the server's own port. Reach a forwarded port as 127.0.0.1.\n";
    const std::string answer =
        "HTTP/1.1 421 Misdirected Request\r\nConnection: close\r\nContent-Length: " +
        std::to_string(text.size()) + "\r\n\r\n" + text;
    ::send(socket_, answer.data(), answer.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    ::shutdown(socket_, SHUT_WR);
    throw Error{Code::permission_denied, text};
  }
  const bool goes_on = part_ == Part::headers ? line_ != "\r" : line_.ends_with(" http/1.1\r");
  part_ = goes_on ? Part::headers : Part::rest;
  line_.clear();
}

}  // namespace envhost::link
