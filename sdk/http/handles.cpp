#include "http/handles.hpp"

#include <vector>

namespace envhost::http_client {

Handles::Handles() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_.reset(curl_multi_init());
  easy_.reset(curl_easy_init());
  if (started != CURLE_OK || !multi_ || !easy_) {
    throw Error{Code::internal, "cannot start libcurl"};
  }
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, note_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
}

int Handles::note_socket(CURL* /*easy*/, curl_socket_t socket, int wish, void* self,
                         void* /*unused*/) {
  auto& sockets = static_cast<Handles*>(self)->sockets_;
  if (wish == CURL_POLL_REMOVE || wish == CURL_POLL_NONE) {
    sockets.erase(socket);
  } else {
    sockets[socket] = static_cast<short>(((wish & CURL_POLL_IN) != 0 ? POLLIN : 0) |
                                         ((wish & CURL_POLL_OUT) != 0 ? POLLOUT : 0));
  }
  return 0;
}

void Handles::begin() {
  if (curl_multi_add_handle(multi_.get(), easy()) != CURLM_OK) {
    throw Error{Code::internal, "libcurl cannot take a request"};
  }
}

void Handles::end() {
  curl_multi_remove_handle(multi_.get(), easy());
  curl_easy_reset(easy());
}

void Handles::advance(std::initializer_list<int> others, Deadline deadline) {
  std::vector<pollfd> fds;
  fds.reserve(sockets_.size() + others.size());
  for (const auto& [socket, events] : sockets_) {
    fds.push_back({socket, events, 0});
  }
  const std::size_t socket_count = fds.size();
  for (const int other : others) {
    fds.push_back({other, POLLIN, 0});
  }
  long timer_ms = -1;
  curl_multi_timeout(multi_.get(), &timer_ms);
  if (timer_ms >= 0 && (!deadline || after_ms(timer_ms) < deadline)) {
    deadline = after_ms(timer_ms);
  }
  poll_until(fds, deadline);

  for (const pollfd& socket : std::span{fds}.first(socket_count)) {
    if (socket.revents != 0) {
      act(socket.fd);
    }
  }
  act(CURL_SOCKET_TIMEOUT);
}

// With no events named, libcurl looks for itself, and reads an answer before it fails a send.
void Handles::act(curl_socket_t socket) {
  int running = 0;
  if (const CURLMcode code = curl_multi_socket_action(multi_.get(), socket, 0, &running);
      code != CURLM_OK) {
    throw Error{Code::internal, std::string{"libcurl failed: "} + curl_multi_strerror(code)};
  }
}

std::optional<CURLcode> Handles::outcome() {
  int left = 0;
  const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);
  return message != nullptr ? std::optional{message->data.result} : std::nullopt;
}

bool Handles::is_receiving() const {
  return std::ranges::any_of(sockets_, [](const auto& one) { return (one.second & POLLIN) != 0; });
}

}  // namespace envhost::http_client
