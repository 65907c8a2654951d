// One libcurl connection to the engine.
#pragma once

#include <curl/curl.h>

#include <memory>

#include "engine/endpoint.hpp"
#include "link/child_process.hpp"

namespace envhost::docker {

class Transfer {
 public:
  // `target` is the path and query.
  Transfer(const Endpoint& endpoint, const std::string& target);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  [[nodiscard]] CURL* handle() const { return easy_.get(); }
  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(handle(), option, value);
  }
  void add_header(const std::string& line);

  // Runs it to its end. False if the deadline came first. Throws, in words for the user, if the
  // engine cannot be reached, and on cancellation.
  bool perform(Deadline deadline, int cancel_fd);

 private:
  void use_tls(const Tls& tls) const;
  void listen_for_ssh();
  void start_ssh_once_connected();
  [[nodiscard]] Error failure(CURLcode code) const;

  Endpoint endpoint_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  Fd ssh_listener_;
  Fd ssh_errors_;
  std::optional<link::ChildProcess> ssh_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{nullptr, curl_easy_cleanup};
};

// For one part of a path or query.
std::string url_escaped(std::string_view text);

}  // namespace envhost::docker
