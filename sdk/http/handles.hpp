// A libcurl handle with the multi handle that drives it and keeps its connection between requests.
#pragma once

#include <curl/curl.h>

#include <envhost/fd.hpp>
#include <map>
#include <memory>

#include "http/client.hpp"

namespace envhost::http_client {

class Handles {
 public:
  Handles();
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  [[nodiscard]] CURL* easy() const { return easy_.get(); }
  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(easy(), option, value);
  }

  // Where to connect, by which proxy, and whom to trust.
  void aim(const std::string& url, const Options& options);
  void begin();
  // Forgets the options. The connection stays open if its request ran to the end.
  void end();

  // Waits for the network, the deadline or one of `others`, and lets libcurl do what it then can.
  void advance(std::initializer_list<int> others, Deadline deadline);
  // Nothing while the request goes on.
  std::optional<CURLcode> outcome();
  [[nodiscard]] bool is_receiving() const;

 private:
  static int note_socket(CURL* easy, curl_socket_t socket, int wish, void* self, void* unused);
  void act(curl_socket_t socket);
  void set_pem(CURLoption option, const std::string& pem) const;

  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> true_host_{nullptr,
                                                                         curl_slist_free_all};
  std::map<curl_socket_t, short> sockets_;  // first, since the handles report to it as they close
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{nullptr, curl_easy_cleanup};
};

}  // namespace envhost::http_client
